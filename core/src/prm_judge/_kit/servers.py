"""What every client of a model server needs."""

from __future__ import annotations

import ipaddress
from urllib.parse import urlsplit

from prm_judge._base.errors import PrmJudgeError


class HopelessError(PrmJudgeError):
    """Every later case would meet it too, so it stops the run even from within a case."""


def is_this_machine(url: str) -> bool:
    """Such a server is reached directly: a proxy would take loopback to mean itself."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as their address
