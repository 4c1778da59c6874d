"""The kinds of call that the client's methods are made of."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import httpx
import msgspec

from eigenstream_client import replies
from eigenstream_client.errors import InvalidInputError, UnavailableError
from eigenstream_client.transport import Transport

if TYPE_CHECKING:
    from typing import Self

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8000"
_PAGE = 500


class Connection:
    def __init__(
        self, url: str = DEFAULT_URL, token: str | None = None, *, timeout: float = 60, retry_for: float = 30
    ) -> None:
        self._transport = Transport(url, token, timeout, retry_for)
        self.url = self._transport.url

    def close(self) -> None:
        self._transport.http.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Any other route, with the token and this client's errors. The arguments are those of httpx."""
        if not path.startswith("/") or path.startswith("//"):
            raise InvalidInputError(
                'Expected a path such as "/metrics", so that the token stays with the service.'
            )
        return self._transport.request(method, path, repeatable=method.upper() in ("GET", "PUT"), **arguments)

    def _get(self, kind: type[T], path: str, /, **params: Any) -> T:
        return self._transport.decode(self._transport.request("GET", path, params=params).content, kind)

    def _send(self, kind: type[T], method: str, path: str, body: tuple[bytes, str], **params: Any) -> T:
        headers = {"Content-Type": body[1]}
        response = self._transport.request(method, path, content=body[0], headers=headers, params=params)
        return self._transport.decode(response.content, kind)

    def _order(self, path: str, **arguments: Any) -> replies.Stream:
        response = self._transport.request("POST", path, repeatable=False, **arguments)
        return self._transport.decode(response.content, replies.Stream)

    def _store(
        self, path: str, body: bytes, media_type: str, key: str, part: str = "", **params: Any
    ) -> httpx.Response:
        headers = {"Content-Type": media_type, "Idempotency-Key": key + part}
        try:
            return self._transport.request("POST", path, content=body, headers=headers, params=params)
        except UnavailableError as error:
            error.idempotency_key = key
            raise

    def _pages(self, name: str, item: type[T], /, **params: Any) -> Iterator[T]:
        cursor = None
        while True:
            page = self._get(dict[str, msgspec.Raw], f"/v1/{name}", limit=_PAGE, cursor=cursor, **params)
            yield from self._transport.decode(bytes(page.get(name, b"")), list[item])  # type: ignore[valid-type]
            if not (cursor := msgspec.json.decode(page.get("next", b"null"))):
                return
