"""Requests, repeated while the service is away or busy."""

import random
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from eigenstream_client.errors import ClientError, InvalidInputError, UnavailableError, refusal

T = TypeVar("T")

_PASSING = (408, 429, 500, 502, 503, 504)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_UNFIT_NAME = re.compile(r"[/\x00-\x1f\x7f-\x9f\ud800-\udfff]|^\.{0,2}$")
_MAX_NAME = 200
_MAX_PAUSE_S = 5.0


class Setback(UnavailableError):
    """One failed attempt that is worth repeating."""

    def __init__(self, reason: str, retry_after: float = 0.0, *, arrived: bool = True) -> None:
        super().__init__(reason)
        self.retry_after, self.arrived = retry_after, arrived


class Transport:
    def __init__(self, url: str, token: str | None, timeout: float, retry_for: float) -> None:
        address = _parse(url)
        if token and not (token.isascii() and token.strip().isprintable()):
            raise InvalidInputError("The token has characters that no token has. Copy it again.")
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.retry_for = retry_for
        self.http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token.strip()}"} if token else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
            trust_env=address.host not in _LOOPBACK,  # a proxy cannot reach this machine's own service
        )

    def request(self, method: str, path: str, *, repeatable: bool = True, **arguments: Any) -> httpx.Response:
        """What is not `repeatable` is repeated only if it cannot have arrived."""
        deadline, pauses = time.monotonic() + self.retry_for, growing_pauses()
        while True:
            try:
                return self.attempt(method, path, **arguments)
            except Setback as setback:
                pause = max(next(pauses), setback.retry_after)
                if time.monotonic() + pause > deadline or (setback.arrived and not repeatable):
                    raise UnavailableError(str(setback)) from setback.__cause__
                time.sleep(pause)

    def attempt(
        self,
        method: str,
        path: str,
        *,
        stream: bool = False,
        params: Mapping[str, Any] | None = None,
        **arguments: Any,
    ) -> httpx.Response:
        given = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            request = self.http.build_request(method, path, params=given or None, **arguments)
            response = self.http.send(request, stream=stream)
            if response.is_success:
                return response
            response.read()
        except (httpx.LocalProtocolError, httpx.InvalidURL, UnicodeError) as error:
            raise InvalidInputError("The request has text that cannot go into a URL or a header.") from error
        except httpx.RequestError as error:
            raise Setback(
                f"No answer from {self.url} ({error or type(error).__name__}). Is Eigenstream running there?",
                arrived=not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout),
            ) from error
        problem = self._problem(response)
        if response.status_code in _PASSING:
            raise Setback(str(problem["detail"]), _retry_after(response))
        raise refusal(response.status_code, problem)

    def decode(self, data: bytes | str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.DecodeError as error:
            raise ClientError(f"The reply from {self.url} is not Eigenstream's ({error}).") from error

    def _problem(self, response: httpx.Response) -> dict[str, Any]:
        with suppress(ValueError):
            if isinstance(problem := response.json(), dict) and "detail" in problem:
                return problem
        return {
            "detail": f"{self.url} answered {response.status_code} {response.reason_phrase}. Check the address."
        }


def growing_pauses() -> Iterator[float]:
    """Random, so that many senders do not all come back at once."""
    pause = 0.05
    while True:
        pause = min(2 * pause, _MAX_PAUSE_S)
        yield pause * random.uniform(0.5, 1)


def check_name(name: str) -> str:
    if not isinstance(name, str) or len(name) > _MAX_NAME or _UNFIT_NAME.search(name):
        raise InvalidInputError(
            f'{name!r:.60} cannot be a name. Use 1 to {_MAX_NAME} characters, without "/" or control characters.'
        )
    return name


def segment(name: str) -> str:
    """A name as one part of a path, so that it cannot lead to another route."""
    return quote(check_name(name), safe="")


def _parse(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        address = httpx.URL(url if "://" in url else f"http://{url}")
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16:
            return address
    raise InvalidInputError("Expected an address such as http://127.0.0.1:8000.")


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "0")
    try:
        return float(value) if value.isdecimal() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0.0
