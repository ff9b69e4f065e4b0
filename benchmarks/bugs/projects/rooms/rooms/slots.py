from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, order=True)
class Slot:
    start: datetime
    end: datetime

    def __post_init__(self):
        if self.end <= self.start:
            raise ValueError("A slot must end after it starts.")

    def overlaps(self, other):
        return self.start < other.end and other.start < self.end

    def minutes(self):
        return int((self.end - self.start).total_seconds()) // 60

    def shifted(self, delta):
        return Slot(self.start + delta, self.end + delta)
