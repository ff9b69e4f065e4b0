"""Turnout's errors. Every message is written for the user: it names the cause and holds no secret."""


class TurnoutError(Exception):
    """An expected failure. Of these, an activity is retried only after `Unavailable`."""


class Invalid(TurnoutError):
    """The input is wrong."""


class Malformed(Invalid):
    """The input cannot even be parsed."""


class TooLarge(Invalid):
    """The input is past a stated limit."""


class Unauthenticated(TurnoutError):
    """Credentials or a signature are missing or wrong."""


class Forbidden(TurnoutError):
    """The caller is known, and may not do this."""


class NotFound(TurnoutError):
    """No such thing in the caller's workspace."""


class Conflict(TurnoutError):
    """The thing is not in a state that allows this."""


class NotConfigured(TurnoutError):
    """A setting, connection or program is missing."""


class Refused(TurnoutError):
    """An outside service refused, and a retry would get the same answer."""


class GaveUp(TurnoutError):
    """A temporary failure that has used up its retries, so the caller should not retry it."""


class OverBudget(TurnoutError):
    """A run reached one of its caps."""


class Unavailable(TurnoutError):
    """A temporary failure: a timeout, a lost connection, a 5xx."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Paused(Unavailable):
    """The service was not called, since its connection is paused."""


class RateLimited(Unavailable):
    """One of Turnout's own rate limits was reached."""
