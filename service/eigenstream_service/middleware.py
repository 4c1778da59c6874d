"""What happens around every request: its time is counted, and a JSON document is read within a small limit."""

import time
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eigenstream_service.bodies import raw_body

MAX_DOCUMENT_BYTES = 2**20


class Timing:
    """Counts the time until the reply starts, by route."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-content-type-options", b"nosniff")]
                # Probes are left out, so that an idle service writes nothing for them.
                if (route := scope.get("route")) and scope["path"] not in ("/healthz", "/readyz"):
                    counters = scope["app"].state.service.store.counters
                    counters.observe("request_latency", route.name, seconds=time.perf_counter() - started)
            await send(message)

        return await self._app(scope, receive, timed_send)


class DocumentRoute(APIRoute):
    """For routes whose body is a model. Any media type is read as JSON, so that a plain `curl -d` works."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_document(request: Request) -> Response:
            async with raw_body(request, MAX_DOCUMENT_BYTES) as data:

                async def receive() -> Message:
                    return {"type": "http.request", "body": data}

                headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
                request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
                return await handle(Request(request.scope, receive))

        return handle_document if self.body_field else handle


class BusyRoute(APIRoute):
    """For routes that take the request and some optional or path parameters, and return a Response.

    It checks only the parameters that are given. FastAPI's general way takes longer than storing a batch.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        guards, declared = [each.dependency for each in self.dependencies if each.dependency], self.dependant

        async def handle(request: Request) -> Response:
            for guard in guards:
                await guard(request)
            arguments, errors = {}, []
            for place, fields, given in (
                ("path", declared.path_params, request.path_params),
                (
                    "query",
                    declared.query_params,
                    request.query_params if request.scope["query_string"] else {},
                ),
                ("header", declared.header_params, request.headers),
            ):
                for field in fields:
                    if field.alias in given:
                        arguments[field.name], found = field.validate(
                            given[field.alias], loc=(place, field.alias)
                        )
                        errors += found
            if errors:
                raise RequestValidationError(errors)
            response: Response = await self.endpoint(request, **arguments)
            return response

        return handle
