"""Reading a request's body within bounds."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import TypeVar

from fastapi import HTTPException, Request

from eigenstream.errors import LimitError
from eigenstream.formats.body import CSV_TYPES, gunzip
from eigenstream.limits import MAX_BODY_BYTES
from eigenstream_service.problems import UnsupportedError
from eigenstream_service.service import service_of

T = TypeVar("T")

BODY_TIMEOUT_S = 120
QUICK_BYTES = 2**20  # decoding this much takes too little time to be worth another thread


@asynccontextmanager
async def raw_body(request: Request, limit: int = MAX_BODY_BYTES) -> AsyncIterator[bytes]:
    """The bytes as sent. They count against the process's memory bound until the block ends."""
    too_large = f"The body is larger than the limit of {limit:,} bytes. Send less at a time."
    if int(request.headers.get("content-length") or 0) > limit:
        raise LimitError(too_large)
    chunks, size = [], 0
    with ExitStack() as held:
        try:
            async with asyncio.timeout(BODY_TIMEOUT_S):
                async for chunk in request.stream():
                    if (size := size + len(chunk)) > limit:
                        raise LimitError(too_large)
                    if chunk:
                        held.enter_context(service_of(request).body_bytes.take(len(chunk)))
                        chunks.append(chunk)
        except TimeoutError:
            raise HTTPException(408, f"The body did not arrive within {BODY_TIMEOUT_S} s.") from None
        data = b"".join(chunks)
        chunks.clear()
        yield data


@asynccontextmanager
async def decoded_body(request: Request, decode: Callable[[bytes], T]) -> AsyncIterator[T]:
    """What `decode` makes of the body, which may be gzipped."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise UnsupportedError("The only Content-Encoding that is understood is gzip.")
    service = service_of(request)
    async with raw_body(request) as data:
        unpacked_bytes = 0
        if encoding != "identity":
            # gzip ends with the length of its content. A false one is caught when the data is unpacked.
            unpacked_bytes = min(int.from_bytes(data[-4:], "little"), MAX_BODY_BYTES)
        with service.body_bytes.take(unpacked_bytes):

            def work() -> T:
                return decode(data if encoding == "identity" else gunzip(data))

            is_quick = encoding == "identity" and len(data) <= QUICK_BYTES and not _is_text_table(request)
            yield work() if is_quick else await service.offload(work)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "")


def _is_text_table(request: Request) -> bool:
    return media_type(request).lower().startswith(CSV_TYPES)
