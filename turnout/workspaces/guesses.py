"""Limits how fast one address can guess keys, without letting it lock out the others behind its proxy."""

import hashlib
from ipaddress import IPv6Address, ip_address, ip_network

from turnout.core.errors import RateLimited
from turnout.workspaces.rates import RateLimiter

UNGUESSABLE_CHARACTERS = 32


class Guesses:
    def __init__(self, limiter: RateLimiter, per_minute: int) -> None:
        self._limiter = limiter
        self._per_minute = per_minute
        self._familiar: set[tuple[str, str]] = set()

    async def judge(self, address: str | None, secret: str, *, is_right: bool) -> None:
        """Past the limit, a correct guess is refused like a wrong one, so that the answer reveals nothing."""
        if is_right and len(secret) >= UNGUESSABLE_CHARACTERS:
            return
        place, digest = _network(address or ""), hashlib.sha256(secret.encode()).hexdigest()[:16]
        if (place, digest) in self._familiar:
            return
        if is_right:
            self._refuse_for(await self._limiter.seconds_to_wait("guess", place, self._per_minute, hit=False))
            self._familiar.add((place, digest))
        # A client that repeats one outdated key is not guessing, and should go on hearing that it is wrong.
        elif not await self._limiter.seconds_to_wait("tried", digest, 1, hit=False):
            self._refuse_for(await self._limiter.seconds_to_wait("guess", place, self._per_minute))
            await self._limiter.seconds_to_wait("tried", digest, 1)

    def _refuse_for(self, seconds: float) -> None:
        if seconds:
            raise RateLimited(
                f"This address has sent {self._per_minute} wrong keys within a minute. Wait, then try again.",
                retry_after=seconds,
            )


def _network(address: str) -> str:
    """One IPv6 host can choose among all the addresses of its /64."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return "unknown"
    if isinstance(parsed, IPv6Address):
        return str(parsed.ipv4_mapped or ip_network((int(parsed), 64), strict=False))
    return address
