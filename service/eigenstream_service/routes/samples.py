"""Taking samples in plain JSON."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from eigenstream.formats.samples.plain import decode_plain
from eigenstream_service.access import WRITE
from eigenstream_service.sample_intake import receive
from eigenstream_service.schemas.ingest import request_body

router = APIRouter(tags=["Receivers"], dependencies=[WRITE])


class StreamSamples(BaseModel):
    """The arrays have one item for each sample."""

    stream: str
    series: list[str]
    timestamps: list[float] = Field(description="Unix time in s, ms, us or ns.")
    values: list[float | None]


class SampleRequest(BaseModel):
    streams: list[StreamSamples]


@router.post("/v1/samples", status_code=204, openapi_extra=request_body(SampleRequest))
async def push_samples(request: Request) -> None:
    """Readings that come one by one, to be joined into rows by their times. A repeated one counts once."""
    (await receive(request, decode_plain)).raise_refusal()
