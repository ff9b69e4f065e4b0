"""Against SSRF: keeps a workspace's URLs away from the operator's private network."""

import ipaddress
import socket
from urllib.parse import urlsplit

from turnout.core.errors import Forbidden, Unavailable


def require_public(url: str) -> None:
    """Refuse a URL whose host resolves to a loopback, private or link-local address. Blocks on DNS."""
    host = urlsplit(url).hostname or ""
    try:
        addresses = {found[4][0] for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)}
    except (OSError, UnicodeError) as error:
        raise Unavailable("The server's host name could not be resolved.") from error
    if not all(ipaddress.ip_address(address).is_global for address in addresses):
        raise Forbidden(
            "The server has a private address. "
            "The operator can allow it with TURNOUT_ALLOW_PRIVATE_ADDRESSES."
        )
