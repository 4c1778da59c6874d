"""Routes that read their requests in another way than FastAPI's."""

from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.types import Message, Receive, Scope, Send

from eigenstream_service.bodies import raw_body
from eigenstream_service.problems import FORESEEN, problem_response

MAX_DOCUMENT_BYTES = 2**20


class DocumentRoute(APIRoute):
    """For routes whose body is a model. Any media type is read as JSON, so that a plain `curl -d` works."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_document(request: Request) -> Response:
            data = await raw_body(request, MAX_DOCUMENT_BYTES)

            async def receive() -> Message:
                return {"type": "http.request", "body": data}

            headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
            request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
            return await handle(Request(request.scope, receive))

        return handle_document if self.body_field else handle


class BusyRoute(APIRoute):
    """For routes that take the request and some optional or path parameters, and return a Response.

    FastAPI documents them, and `Front` calls `serve`, which checks only the parameters that are given.
    """

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = _IndexedRequest(scope, receive)
        try:
            for guard in self.dependencies:
                await guard.dependency(request)  # type: ignore[misc]
            response = await self.endpoint(request, **self._arguments(request))
        except Exception as error:
            await (await problem_response(request, error))(scope, receive, send)
            if not isinstance(error, FORESEEN):
                raise  # for the log
        else:
            await response(scope, receive, send)

    def _arguments(self, request: Request) -> dict[str, Any]:
        arguments, errors, declared = {}, [], self.dependant
        for place, fields, given in (
            ("path", declared.path_params, request.path_params),
            ("query", declared.query_params, request.query_params if request.scope["query_string"] else {}),
            ("header", declared.header_params, request.headers),
        ):
            for field in fields:
                if (value := given.get(field.alias)) is not None:
                    arguments[field.name], found = field.validate(value, loc=(place, field.alias))
                    errors += found
        if errors:
            raise RequestValidationError(errors)
        return arguments


class _IndexedRequest(Request):
    @cached_property
    def headers(self) -> dict[str, str]:  # type: ignore[override]
        """By their names in lower case. As in Starlette, the first of a name counts."""
        pairs = reversed(self.scope["headers"])
        return {name.decode("latin-1"): value.decode("latin-1") for name, value in pairs}
