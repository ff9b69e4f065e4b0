from dataclasses import dataclass
from datetime import timedelta

from .slots import Slot


class RoomTaken(Exception):
    pass


@dataclass(frozen=True)
class Booking:
    room: str
    slot: Slot
    team: str


class Schedule:
    def __init__(self):
        self.bookings = []

    def in_room(self, room):
        return sorted((b for b in self.bookings if b.room == room), key=lambda b: b.slot)

    def check_free(self, room, slot):
        if any(booking.slot.overlaps(slot) for booking in self.in_room(room)):
            raise RoomTaken(f"{room} is taken at {slot.start:%Y-%m-%d %H:%M}.")

    def book(self, room, slot, team):
        self.check_free(room, slot)
        self.bookings.append(Booking(room, slot, team))
        return self.bookings[-1]

    def book_weekly(self, room, first, team, weeks):
        slots = [first.shifted(timedelta(weeks=week)) for week in range(weeks)]
        for slot in slots:
            self.check_free(room, slot)
        return [self.book(room, slot, team) for slot in slots]

    def cancel(self, booking):
        self.bookings.remove(booking)
