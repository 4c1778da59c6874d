"""Taking rows in."""

import asyncio
import time
from contextlib import ExitStack, suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from eigenstream.errors import EigenstreamError
from eigenstream.formats.body import decode_body, decode_many
from eigenstream_service.access import WRITE, check_prefix, token_of
from eigenstream_service.bodies import decoded_body, held_bytes, media_type
from eigenstream_service.intake import Attempt, accept_many
from eigenstream_service.names import Name
from eigenstream_service.route_kinds import BusyRoute
from eigenstream_service.schemas.ingest import (
    BATCH_BODY,
    Accepted,
    AcceptedAndScored,
    ManyBatches,
    ManyProblem,
    ManyResults,
    request_body,
)
from eigenstream_service.service import Service, service_of
from eigenstream_service.tables import as_json
from eigenstream_store.entries import row_entries
from eigenstream_store.log import Receipt
from eigenstream_store.scores import ScoreTable
from eigenstream_store.signals import Watch

WAIT_S = 10

router = APIRouter(tags=["Ingest"], dependencies=[WRITE], route_class=BusyRoute)

IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=256,
        description="A repeat stores nothing, and answers for the first request's rows.",
    ),
]


@router.post(
    "/v1/streams/{stream}/rows",
    status_code=202,
    response_model=Accepted,
    responses={200: {"model": AcceptedAndScored, "description": "Stored and scored."}},
    response_description="Stored.",
    openapi_extra=BATCH_BODY,
)
async def push_rows(
    request: Request,
    stream: Name,
    wait: Annotated[bool, Query(description=f"Wait up to {WAIT_S} s for these rows' scores.")] = False,
    history: Annotated[
        bool, Query(description="These rows are old, so their incidents page nobody.")
    ] = False,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Store a batch, whole or not at all. The first one creates the stream. The body may be gzipped."""
    service, kind = service_of(request), media_type(request)
    with ExitStack() as waiting:
        with Attempt(service) as attempt:
            check_prefix(token_of(request), stream)
            batch = await decoded_body(request, lambda data: decode_body(data, kind))
            attempt.rows = rows = len(batch)
            if wait:
                waiting.enter_context(service.waits.take())
                watch = waiting.enter_context(service.store.streams.watch(stream))
            receipt = await service.catalog.append(stream, row_entries(batch, history), idempotency_key, wait)
        if wait:
            del batch
            held_bytes(request).release()
            if table := await _wait_for_scores(service, stream, receipt, rows, watch):
                return as_json(AcceptedAndScored.of(table, accepted=rows, first_row=receipt.first_row))
    return as_json(Accepted(accepted=rows, first_row=receipt.first_row), 202)


@router.post(
    "/v1/rows",
    status_code=202,
    response_model=ManyResults,
    responses={
        207: {"model": ManyResults, "description": "Some batches were refused: see each one's `status`."}
    },
    response_description="Every batch was stored.",
    openapi_extra=request_body(ManyBatches),
)
async def push_many(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Store batches for many streams, each whole or not at all.

    If any has to wait, the reply is a 503 that also has `results`. Repeat the whole request with the same key:
    what was stored is not stored twice.
    """
    service = service_of(request)
    with Attempt(service):
        batches = await decoded_body(request, decode_many)
    results = await accept_many(service, token_of(request), batches, idempotency_key)
    if busy := next((result.problem for result in results if result.status == 503), None):
        detail = "Some batches have to wait. Repeat the request with the same Idempotency-Key."
        return ManyProblem(title=busy.title, status=503, detail=detail, results=results).response()
    reply = ManyResults(accepted=sum(result.accepted for result in results), results=results)
    return as_json(reply, 207 if any(result.problem for result in results) else 202)


async def _wait_for_scores(
    service: Service, stream: str, receipt: Receipt, rows: int, watch: Watch
) -> ScoreTable | None:
    store, end_row, deadline = service.store, receipt.first_row + rows, time.monotonic() + WAIT_S
    await watch.wait()  # the append has hurried the worker
    with suppress(EigenstreamError):  # the rows are stored, so whatever happens now the answer is a 2xx
        while True:
            (generation, scored), table = await asyncio.gather(
                store.streams.progress(stream), store.scores.read(stream, receipt.first_row, end_row)
            )
            if generation != receipt.generation:
                break
            if scored >= end_row or not await store.streams.hurry(stream, watch, deadline):
                return table if len(table) == rows else None
    return None
