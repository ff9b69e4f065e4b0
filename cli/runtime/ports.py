"""Loopback ports that no other Turnout process will pick, even while nothing listens on them."""

import random
import socket

from turnout.core.errors import Conflict

LOOPBACK = "127.0.0.1"

# Below the ports that the system hands to outgoing connections, which could take one during an outage.
_SPARE_PORTS = range(20_000, 32_768)


class ReservedPort:
    """The preferred TCP port if it is free, else another.

    A port cannot be held for a child that binds it later. So the claim is the UDP port of the same number,
    which only one process can hold, and which the system releases however that process ends.
    """

    def __init__(self, preferred: int | None = None) -> None:
        spares = random.SystemRandom().sample(_SPARE_PORTS, 100)
        for number in [preferred, *spares] if preferred else spares:
            claim = socket.socket(type=socket.SOCK_DGRAM)
            try:
                claim.bind((LOOPBACK, number))
                socket.create_server((LOOPBACK, number)).close()
            except OSError:
                claim.close()
            else:
                self.number = number
                self._claim = claim
                return
        raise Conflict(f"Found no free port on {LOOPBACK}. Check that this process may listen there.")

    def release(self) -> None:
        self._claim.close()
