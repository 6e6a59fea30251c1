"""Who may use the server: its owner, or whoever has its key, and only by one of its own names."""

import ipaddress
import os
import secrets
import sys
from pathlib import Path

import attrs
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_ESTABLISHED = "01"
_Endpoint = tuple[ipaddress.IPv4Address | ipaddress.IPv6Address, int]


def knows_its_owner() -> bool:
    return _SOCKET_TABLES[0].exists()


@attrs.frozen
class KeyCheck:
    """Everyone on a shared machine can reach its loopback address."""

    app: ASGIApp
    key: str
    cookie: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{self.cookie}={self.key}; Path=/; HttpOnly; SameSite=Lax"
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        request = HTTPConnection(scope)
        if self._is_key(request.query_params.get("key")):
            await self.app(scope, receive, send_with_cookie)
        elif self._is_key(request.cookies.get(self.cookie)) or _is_from_owner(scope):
            await self.app(scope, receive, send)
        else:
            refusal = "This server is private. Open the link with the key that it has printed."
            await PlainTextResponse(refusal, 403)(scope, receive, send)

    def _is_key(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self.key.encode())


def _is_from_owner(scope: Scope) -> bool:
    """Linux lists each socket with its user. The far end of an SSH tunnel is its user's too."""
    if not scope.get("client") or not scope.get("server"):
        return False
    ends = [_endpoint(host, port) for host, port in (scope["client"], scope["server"])]
    for table in filter(Path.exists, _SOCKET_TABLES):
        for line in table.read_text().splitlines()[1:]:
            _, own, peer, state, _, _, _, user, *_ = line.split()
            # A closed socket is listed as root's, whoever made it.
            is_candidate = state == _ESTABLISHED and int(user) == os.getuid()
            if is_candidate and [_listed_endpoint(own), _listed_endpoint(peer)] == ends:
                return True
    return False


def _endpoint(host: str | bytes, port: int) -> _Endpoint:
    address = ipaddress.ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address, port


def _listed_endpoint(text: str) -> _Endpoint:
    """The address is in hexadecimal words of four bytes, each in the machine's own byte order."""
    address, _, port = text.partition(":")
    words = (int(address[start : start + 8], 16) for start in range(0, len(address), 8))
    return _endpoint(b"".join(word.to_bytes(4, sys.byteorder) for word in words), int(port, 16))


@attrs.frozen
class HostCheck:
    """Stops a site that points its own name at this machine. The port is free, for tunnels."""

    app: ASGIApp
    names: set[str]
    any_address: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = PlainTextResponse(
            "The server does not know this host name. Start it with --allow-host NAME.", 400
        )
        is_known = self._knows(Headers(scope=scope).get("host", "").lower())
        await (self.app if is_known else refusal)(scope, receive, send)

    def _knows(self, host: str) -> bool:
        name, _, port = host.rpartition(":")
        name = name if port.isdecimal() else host
        try:
            return ipaddress.ip_address(name.strip("[]")).is_loopback or self.any_address
        except ValueError:
            return name in self.names
