"""One attempt to reach a target. A failure is told in our own words, as a library's or a reply's may hold the URL."""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from ipaddress import ip_address

import httpx

from eigenstream.errors import EigenstreamError
from eigenstream_workers.alerts.notices import Notice
from eigenstream_workers.alerts.targets import Target

logging.getLogger("httpx").setLevel(logging.WARNING)  # below that, it logs URLs

TIMEOUT_S = 15
MAX_REPLY_BYTES = 65_536
REFUSALS = (400, 413, 422)  # these blame the message; after any other, the same message may yet succeed

_FAULTS: dict[type[BaseException], str] = {
    ssl.SSLCertVerificationError: "its certificate is not trusted (SSL_CERT_FILE names other authorities)",
    ssl.SSLError: "the TLS handshake failed",
    socket.gaierror: "its host name was not found",
    ConnectionRefusedError: "the connection was refused",
    TimeoutError: "it did not answer in time",
}


class DeliveryError(EigenstreamError):
    def __init__(self, problem: str, *, is_refusal: bool = False, retry_after_s: float = 0) -> None:
        super().__init__(problem)
        self.is_refusal = is_refusal
        self.retry_after_s = retry_after_s


class Sender:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._client = httpx.AsyncClient(
            headers={
                "Content-Type": "application/json",
                "User-Agent": f"Eigenstream/{version('eigenstream')}",
            },
            timeout=None,  # `send` has one for the whole exchange
            # A transport of our own turns off HTTPS_PROXY and its kin, which cannot reach this machine.
            transport=httpx.AsyncHTTPTransport() if _is_local(httpx.URL(target.url).host) else None,
        )

    async def send(self, notices: Sequence[Notice]) -> None:
        post = self._target.compose(notices, time.time())
        request = self._client.stream("POST", post.url, content=post.body, headers=post.headers)
        try:
            async with asyncio.timeout(TIMEOUT_S), request as reply:
                async for _ in reply.aiter_raw():  # so that the connection can be used again
                    if reply.num_bytes_downloaded > MAX_REPLY_BYTES:
                        break
        except (httpx.HTTPError, OSError) as error:
            raise DeliveryError(_describe(error)) from None
        if not reply.is_success:
            raise _rejection(reply)

    async def aclose(self) -> None:
        await self._client.aclose()


def _rejection(reply: httpx.Response) -> DeliveryError:
    status, wait = reply.status_code, reply.headers.get("retry-after", "")
    advice = ", and redirects are not followed" if 300 <= status < 400 else ""
    return DeliveryError(
        f"it answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip() + advice,
        is_refusal=status in REFUSALS,
        retry_after_s=float(wait) if wait.isdecimal() else 0,
    )


def _describe(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None:
        for kind, text in _FAULTS.items():
            if isinstance(cause, kind):
                return text
        cause = (
            cause.exceptions[0] if isinstance(cause, ExceptionGroup) else cause.__cause__ or cause.__context__
        )
    return f"the request failed ({type(error).__name__})"


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
