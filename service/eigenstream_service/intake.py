"""From decoded batches into the log, with refusals counted."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from eigenstream.batch import Batch
from eigenstream.errors import EigenstreamError, InputError
from eigenstream_service.access import check_prefix
from eigenstream_service.names import check_name
from eigenstream_service.problems import Problem, status_of
from eigenstream_service.schemas.ingest import BatchResult
from eigenstream_service.service import Service
from eigenstream_store.entries import row_entries
from eigenstream_store.errors import NoRoomError, UnavailableError
from eigenstream_store.log import Receipt
from eigenstream_store.tokens import Token

STREAMS_AT_ONCE = 256  # of one request; other requests get their turn in between


class Refusal:
    """How many rows a failure would refuse. A body that cannot be decoded counts as one."""

    rows = 1


@contextmanager
def refusals_counted(service: Service) -> Iterator[Refusal]:
    refusal = Refusal()
    try:
        yield refusal
    except EigenstreamError as error:
        service.store.counters.add("rows_refused", str(status_of(error)), amount=refusal.rows)
        may_be_stored = isinstance(error, UnavailableError) and not isinstance(error, NoRoomError)
        error.add_note(
            "Send the batch again with the same Idempotency-Key."
            if may_be_stored
            else "Nothing from this batch was stored."
        )
        raise


async def accept(
    service: Service, stream: str, batch: Batch, key: str | None, history: bool = False, hurry: bool = False
) -> Receipt:
    return await service.catalog.append(stream, list(row_entries(batch, history)), key, hurry)


async def accept_many(
    service: Service, token: Token, batches: Sequence[tuple[str, Batch | InputError]], key: str | None
) -> list[BatchResult]:
    """Streams go in side by side, and each one's batches in order."""
    positions: defaultdict[str, list[int]] = defaultdict(list)
    for position, (stream, _) in enumerate(batches):
        positions[stream].append(position)
    results: dict[int, BatchResult] = {}
    waiting = iter(positions.items())

    async def work() -> None:
        for stream, own in waiting:
            blocked = None
            for count, position in enumerate(own):
                own_key = None if key is None else f"{key}\n{count}"
                # After a 503 the stream's later batches are refused too, or they would overtake the retry.
                batch = (
                    NoRoomError("An earlier batch of this stream has to be sent again first.")
                    if blocked
                    else batches[position][1]
                )
                results[position] = result = await _accept_one(service, token, stream, batch, own_key)
                blocked = result.status == 503

    await asyncio.gather(*(work() for _ in range(min(STREAMS_AT_ONCE, len(positions)))))
    return [results[position] for position in range(len(batches))]


async def _accept_one(
    service: Service, token: Token, stream: str, batch: Batch | EigenstreamError, key: str | None
) -> BatchResult:
    try:
        with refusals_counted(service) as refusal:
            if isinstance(batch, EigenstreamError):
                raise batch
            refusal.rows = len(batch)
            check_prefix(token, check_name(stream))
            receipt = await accept(service, stream, batch, key)
    except EigenstreamError as error:
        problem = Problem.of(error)
        return BatchResult(
            stream=stream.encode(errors="replace").decode(), status=problem.status, problem=problem
        )
    return BatchResult(stream=stream, status=202, accepted=len(batch), first_row=receipt.first_row)
