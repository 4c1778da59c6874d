"""From decoded batches into the log, with refusals counted."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

from eigenstream.batch import Batch
from eigenstream.errors import EigenstreamError, InputError
from eigenstream_service.access import check_prefix
from eigenstream_service.names import check_name
from eigenstream_service.problems import Problem, status_of
from eigenstream_service.schemas.ingest import BatchResult
from eigenstream_service.service import Service
from eigenstream_store.entries import row_entries
from eigenstream_store.errors import NoRoomError, UnavailableError
from eigenstream_store.tokens import Token

STREAMS_AT_ONCE = 256  # of one request; other requests get their turn in between


class Attempt:
    """A block that stores a batch. If it fails, its `rows` are counted as refused, and the error says so."""

    rows = 1  # until the body is decoded

    def __init__(self, service: Service) -> None:
        self._service = service

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, EigenstreamError):
            self._service.store.counters.add("rows_refused", str(status_of(error)), amount=self.rows)
            may_be_stored = isinstance(error, UnavailableError) and not isinstance(error, NoRoomError)
            error.add_note(
                "Send the batch again with the same Idempotency-Key."
                if may_be_stored
                else "Nothing from this batch was stored."
            )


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
        with Attempt(service) as attempt:
            if isinstance(batch, EigenstreamError):
                raise batch
            attempt.rows = len(batch)
            check_prefix(token, check_name(stream))
            receipt = await service.catalog.append(stream, row_entries(batch), key)
    except EigenstreamError as error:
        problem = Problem.of(error)
        return BatchResult(
            stream=stream.encode(errors="replace").decode(), status=problem.status, problem=problem
        )
    return BatchResult(stream=stream, status=202, accepted=len(batch), first_row=receipt.first_row)
