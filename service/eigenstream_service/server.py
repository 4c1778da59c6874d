"""Runs the API on a socket that is already listening."""

import signal
import socket

import uvicorn

from eigenstream_service.app import create_app
from eigenstream_service.config import Config
from eigenstream_service.replies import Protocol
from eigenstream_service.service import Service
from eigenstream_store.store import Store

SHUT_DOWN_S = 5


class _Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(service),
                lifespan="off",
                http=Protocol,
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=SHUT_DOWN_S,
            )
        )
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.stopping.set()  # event streams and long polls would not end by themselves
        await super().shutdown(sockets)


async def serve(config: Config, store: Store, listener: socket.socket) -> None:
    """Until SIGINT or SIGTERM."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(
            number, lambda *_: None
        )  # uvicorn raises the signal again, which would cut our ending short
    await _Server(Service(config, store)).serve([listener])
