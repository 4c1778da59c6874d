"""Taking samples from Prometheus and its like."""

from fastapi import APIRouter, Request

from eigenstream.formats.samples.remote_write import decode_remote_write, unpacked_size, unsnappy
from eigenstream_service.access import WRITE
from eigenstream_service.bodies import held_bytes, media_type, raw_body
from eigenstream_service.problems import UnsupportedError
from eigenstream_service.sample_intake import receive
from eigenstream_service.schemas.ingest import request_body

router = APIRouter(tags=["Receivers"], dependencies=[WRITE])


@router.post("/api/v1/write", status_code=204, openapi_extra=request_body(None, "application/x-protobuf"))
async def remote_write(request: Request) -> None:
    """Prometheus remote write 1.0. Each target becomes the stream `job@instance`."""
    (await receive(request, decode_remote_write, _snappy_body)).raise_refusal()


async def _snappy_body(request: Request) -> bytes:
    """A 415 makes senders that try something newer fall back. Version 2.0 would pass for an empty request."""
    _, _, message = media_type(request).partition("proto=")
    if message.strip('" ') not in ("", "prometheus.WriteRequest"):
        raise UnsupportedError(
            "Only remote write 1.0 is understood. Set protobuf_message: prometheus.WriteRequest."
        )
    if request.headers.get("content-encoding", "snappy").lower() != "snappy":
        raise UnsupportedError("The only Content-Encoding of remote write is snappy.")
    data = await raw_body(request)
    held_bytes(request).add(unpacked_size(data))
    return unsnappy(data)
