"""Reading a request's body within bounds."""

import asyncio
from collections.abc import Callable

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from eigenstream.errors import LimitError
from eigenstream.formats.body import CSV_TYPES, gunzip
from eigenstream.limits import MAX_BODY_BYTES
from eigenstream_service.problems import UnsupportedError
from eigenstream_service.service import service_of
from eigenstream_service.slots import Claim

BODY_TIMEOUT_S = 120
QUICK_BYTES = 2**20  # decoding this much takes too little time to be worth another thread


def held_bytes(request: Request) -> Claim:
    """What counts against the process's memory bound, until the reply starts."""
    claim: Claim = request.scope["held_bytes"]
    return claim


async def raw_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    """The bytes as sent."""
    if int(request.headers.get("content-length") or 0) > limit:
        raise _too_large(limit)
    chunks, size, has_more = [], 0, True
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            while has_more:
                if (message := await request.receive())["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunk, has_more = message["body"], message["more_body"]
                if (size := size + len(chunk)) > limit:
                    raise _too_large(limit)
                held_bytes(request).add(len(chunk))
                chunks.append(chunk)
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {BODY_TIMEOUT_S} s.") from None
    return b"".join(chunks)


async def decoded_body[T](request: Request, decode: Callable[[bytes], T]) -> T:
    """What `decode` makes of the body, which may be gzipped."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise UnsupportedError("The only Content-Encoding that is understood is gzip.")
    data = await raw_body(request)
    if encoding != "identity":
        # gzip ends with the length of its content. A false one is caught when the data is unpacked.
        held_bytes(request).add(min(int.from_bytes(data[-4:], "little"), MAX_BODY_BYTES))
        return await service_of(request).offload(lambda: decode(gunzip(data)))
    if len(data) > QUICK_BYTES or media_type(request).lower().startswith(CSV_TYPES):
        return await service_of(request).offload(lambda: decode(data))
    return decode(data)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "")


def _too_large(limit: int) -> LimitError:
    return LimitError(f"The body is larger than the limit of {limit:,} bytes. Send less at a time.")
