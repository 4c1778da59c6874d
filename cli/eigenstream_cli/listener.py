"""The API's socket, and who may be let at it."""

import errno
import socket
from ipaddress import ip_address

from eigenstream_store.errors import SetupError
from eigenstream_store.store import Store


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is taken. Stop what is using it, or choose another --port."
            ) from error
        raise SetupError(f"Cannot listen on {host} port {port}: {error.strerror}.") from error


def is_on_loopback(listener: socket.socket) -> bool:
    return ip_address(listener.getsockname()[0]).is_loopback


def local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


async def check_closed(store: Store, listener: socket.socket, admin_token: str | None) -> None:
    if not (is_on_loopback(listener) or admin_token or await store.tokens.all()):
        raise SetupError(
            "Off loopback the service needs a token. Run `eigenstream token create NAME --scope admin` first, "
            "or set EIGENSTREAM_ADMIN_TOKEN."
        )
