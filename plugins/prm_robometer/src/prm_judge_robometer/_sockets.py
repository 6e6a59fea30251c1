import socket

from prm_judge import PrmJudgeError

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}


def listen(host: str, port: int, port_flag: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise PrmJudgeError(
            f"Can't listen on {host}, port {port}: {cause}. Check the host, or choose another "
            f"{port_flag}."
        ) from None


def url_of(host: str, port: int) -> str:
    """Where this machine reaches a server that binds `host`."""
    host = _LOOPBACK_OF.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
