"""What happens around every request: its time and memory are counted, and ingest gets a short way in."""

import time
from collections.abc import Sequence

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eigenstream_service.route_kinds import BusyRoute
from eigenstream_service.service import Service
from eigenstream_service.slots import Claim


class Front:
    """Hands a request for a busy route straight to it. FastAPI's layers take longer than storing a batch."""

    def __init__(self, app: ASGIApp, service: Service, busy_routes: Sequence[BusyRoute]) -> None:
        self._app = app
        self._service = service
        self._busy_routes = busy_routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, service = time.perf_counter(), self._service

        async def counted_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                held_bytes.release()
                message["headers"] = [*message.get("headers", ()), (b"x-content-type-options", b"nosniff")]
                # Probes are left out, so that an idle service writes nothing for them.
                if (route := scope.get("route")) and scope["path"] not in ("/healthz", "/readyz"):
                    seconds = time.perf_counter() - started
                    service.store.counters.observe("request_latency", route.name, seconds=seconds)
            await send(message)

        with Claim(service.body_bytes) as held_bytes:
            scope["service"], scope["held_bytes"] = service, held_bytes
            await self._choose(scope)(scope, receive, counted_send)

    def _choose(self, scope: Scope) -> ASGIApp:
        for route in self._busy_routes:
            if scope["method"] in (route.methods or ()) and (match := route.path_regex.match(scope["path"])):
                scope["route"], scope["path_params"] = route, match.groupdict()
                return route.serve
        return self._app
