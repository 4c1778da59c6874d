"""Taking samples from Telegraf and other senders of Influx line protocol."""

import time
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request, Response

from eigenstream.errors import InputError
from eigenstream.formats.samples.line_protocol import decode_line_protocol
from eigenstream_service.access import WRITE
from eigenstream_service.bodies import raw_body
from eigenstream_service.problems import Problem
from eigenstream_service.sample_intake import receive
from eigenstream_service.schemas.ingest import request_body

BY_TAGS = "by:"
MAX_QUERY_BYTES = 4096

router = APIRouter(tags=["Receivers"])

Bucket = Annotated[
    str,
    Query(
        max_length=200,
        description="`by:device` or `by:site,device` makes streams by those tags, and anything else by `host`. "
        "Lines without the tags go to a stream of this name.",
    ),
]
Precision = Annotated[str, Query(description="Of the timestamps: ns, us, ms, s, m or h.")]
_WRITING: dict[str, Any] = {
    "status_code": 204,
    "dependencies": [WRITE],
    "openapi_extra": request_body(None, "text/plain"),
}


class PartialWrite(Problem):
    """With the fields that Influx's clients read: `error` in version 1, and `code` and `message` in 2."""

    error: str
    message: str
    code: str = "invalid"


@router.post("/write", **_WRITING)
async def influx_write_v1(request: Request, db: Bucket = "", precision: Precision = "") -> Response:
    """Line protocol. If some lines are malformed the reply is 400, and the others are stored."""
    return await _write(request, db, precision)


@router.post("/api/v2/write", **_WRITING)
async def influx_write_v2(request: Request, bucket: Bucket = "", precision: Precision = "") -> Response:
    """As `/write`. The organisation is ignored."""
    return await _write(request, bucket, precision)


@router.post("/query", dependencies=[WRITE])
async def influx_query(request: Request, q: str = "") -> dict[str, list[dict[str, int]]]:
    """Agrees to the `CREATE DATABASE` with which Telegraf begins, and does nothing."""
    form = await raw_body(request, MAX_QUERY_BYTES)
    statement = q or parse_qs(form.decode(errors="replace")).get("q", [""])[0]
    if statement.upper().split()[:2] != ["CREATE", "DATABASE"]:
        raise InputError("Eigenstream answers no InfluxQL. Read rows from /v1/streams/{stream}/rows.")
    return {"results": [{"statement_id": 0}]}


@router.get("/ping", status_code=204)
@router.head("/ping", status_code=204, include_in_schema=False)
async def influx_ping() -> Response:
    """What Influx's clients call to see that a server is there. It needs no token."""
    return Response(status_code=204, headers={"X-Influxdb-Build": "Eigenstream", "X-Influxdb-Version": "1.8"})


async def _write(request: Request, bucket: str, precision: str) -> Response:
    tags = tuple(bucket.removeprefix(BY_TAGS).split(",")) if bucket.startswith(BY_TAGS) else ("host",)
    now = time.time()
    received = await receive(
        request, lambda data: decode_line_protocol(data, precision or "ns", now, tags, bucket or "influx")
    )
    received.raise_refusal()
    if received.problem is None:
        return Response(status_code=204)
    count = received.skipped.counts["malformed"]
    detail = f"{received.problem} Malformed lines ({count:,}) were left out, and the rest were stored."
    text = f"partial write: unable to parse. {detail}"  # Telegraf goes by these words
    return PartialWrite.saying(400, detail, error=text, message=text).response()
