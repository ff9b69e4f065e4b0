from contextlib import contextmanager

from turnout.core.errors import TurnoutError


class Sweep:
    """What came of cleaning up. One thing's failure does not stop the rest."""

    def __init__(self):
        self.deleted, self.kept, self.failures = [], [], []

    @contextmanager
    def trying(self, action):
        try:
            yield
        except TurnoutError as error:
            self.failures.append(f"Could not {action}: {error}")

    def __str__(self):
        lines = [f"Deleted {len(self.deleted)} of the things that this run made."]
        return "\n".join([*lines, *(f"Left behind: {each}" for each in self.kept), *self.failures])
