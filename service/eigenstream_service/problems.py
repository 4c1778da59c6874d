"""Every failure as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from eigenstream.errors import EigenstreamError, InputError, LimitError
from eigenstream_store.errors import (
    ConflictError,
    ExpiredError,
    KeyReusedError,
    NotFoundError,
    UnavailableError,
)

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_S = 1


class UnauthorizedError(EigenstreamError):
    """No token, or one that is not known."""


class ForbiddenError(EigenstreamError):
    """A known caller who may not do this."""


class UnsupportedError(EigenstreamError):
    """A body in an encoding or format that is not ours."""


_STATUSES: dict[type[EigenstreamError], int] = {  # the first that fits
    UnauthorizedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    ExpiredError: 410,
    LimitError: 413,
    UnsupportedError: 415,
    InputError: 422,
    KeyReusedError: 422,
    UnavailableError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(RETRY_AFTER_S)}}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="What is wrong, where, and what to do.")
    row: int | None = Field(None, description="The row at fault, counting from 0 within the batch.")
    feature: str | None = None
    oldest_row: int | None = Field(None, description="With 410: the oldest row that is kept.")

    @classmethod
    def saying(cls, status: int, detail: str, **places: Any) -> Problem:
        # A lone surrogate, quoted from the request, could not be sent as UTF-8.
        text = {name: _printable(value) for name, value in {"detail": detail, **places}.items()}
        return cls(title=HTTPStatus(status).phrase, status=status, **text)

    @classmethod
    def of(cls, error: EigenstreamError) -> Problem:
        places = {name: getattr(error, name, None) for name in ("row", "feature", "oldest_row")}
        return cls.saying(
            status_of(error), " ".join([str(error), *getattr(error, "__notes__", ())]), **places
        )

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        headers = {**_HEADERS.get(self.status, {}), **(headers or {})}
        return Response(self.model_dump_json(exclude_none=True), self.status, headers, MEDIA_TYPE)


_DOCUMENTED = {"content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request was refused, and repeating it will not help.", **_DOCUMENTED},
    503: {"description": "Try again after `Retry-After` seconds.", **_DOCUMENTED},
}


def status_of(error: EigenstreamError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def describe_invalid(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's findings in a line, without the input, which may be large."""
    places = (".".join(str(part) for part in error["loc"] if part != "body") for error in errors[:5])
    return " ".join(
        f"{place or 'The body'}: {error['msg']}." for place, error in zip(places, errors, strict=False)
    )


FORESEEN = (EigenstreamError, RequestValidationError, HTTPException, ClientDisconnect)


async def problem_response(_: Request, error: Exception) -> Response:
    match error:
        case EigenstreamError():
            return Problem.of(error).response()
        case RequestValidationError():
            return Problem.saying(422, describe_invalid(error.errors())).response()
        case HTTPException(status_code=404):
            hint = 'There is no such route; /docs lists them. A stream\'s name cannot hold "/".'
            return Problem.saying(404, hint).response()
        case HTTPException():
            return Problem.saying(error.status_code, error.detail).response(error.headers)
        case ClientDisconnect():
            detail = "The connection closed before the body ended. Nothing was stored."
            return Problem.saying(400, detail).response()
    return Problem.saying(500, "Something failed in Eigenstream. Its log has the details.").response()


def _printable(value: Any) -> Any:
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
