"""Model servers' addresses."""

import ipaddress
from urllib.parse import urlsplit


def is_this_machine(url: str) -> bool:
    """Such a server is reached directly: a proxy would take loopback to mean itself."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as their address


def checked_url(url: str, flag: str, key_variable: str) -> str:
    """Raises `ValueError`. It is no option's validator, whose message would repeat a key in it."""
    try:
        parts = urlsplit(url.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise ValueError(f"{flag} must be a base URL, such as http://127.0.0.1:8000/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(
            f"{flag} is recorded, so it can't hold a password or a query. Put the key in "
            f"{key_variable}."
        )
    return parts.geturl().rstrip("/")
