"""Appending to a stream's log, and reading it back."""

import hashlib
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from eigenstream.batch import Batch
from eigenstream.limits import MAX_CELLS
from eigenstream_store import keys
from eigenstream_store.capacity import MB, Capacity, Room
from eigenstream_store.connection import Connection
from eigenstream_store.entries import Entry, NewEntry
from eigenstream_store.errors import KeyReusedError, NoRoomError, UnknownStreamError
from eigenstream_store.node import Argument
from eigenstream_store.spans import Span

PAGE_BYTES = 2 * MB


class Receipt(NamedTuple):
    generation: str
    first_row: int
    sequence: int  # of the last entry appended


class Log:
    def __init__(self, connection: Connection, capacity: Capacity) -> None:
        self._connection = connection
        self._capacity = capacity

    async def append(
        self,
        stream: str,
        entries: Sequence[NewEntry],
        *,
        key: str | None = None,
        generation: str = "",
        hurry: bool = False,
    ) -> Receipt:
        """Store entries durably, all or none. A repeated `key` stores nothing and gets the first receipt.

        With `hurry` the worker starts at once, and does not let more rows gather.
        """
        room = await self.room_to_write()
        identity = (
            (b"", "") if key is None else (_digest([key.encode()]), _digest(e.data for e in entries).hex())
        )
        # Orders get more room than rows, as they are how an operator frees a stream whose queue is stuck.
        leeway = 1 if entries[0].kind == "rows" else 2
        limits = (leeway * room.stream_queue_bytes, leeway * room.partition_queue_bytes)
        arguments = (stream, generation, *identity, *limits, keys.HURRY * hurry, *flatten(entries))
        outcome, *receipt = await self._connection.script("append", keys.partition_of(stream), *arguments)
        raise_if_refused(outcome, stream, room)
        return Receipt(receipt[0].decode(), *receipt[1:])

    async def room_to_write(self) -> Room:
        room = await self._capacity.room()
        if room.disk_is_low:
            raise NoRoomError("The disk that holds the data folder is nearly full.")
        return room

    async def pages(self, stream: str, start: str, end: str = "+") -> AsyncIterator[list[Entry]]:
        """Read a range of ids, as XRANGE takes them."""
        async for page in read_pages(self._connection, "log", stream, start, end):
            yield [Entry.parse(reply) for reply in page]

    async def rows(self, stream: str, first_row: int, end_row: int, max_cells: int = MAX_CELLS) -> Span:
        """Read what is still kept from `first_row` up to `end_row`, or fewer rows if they pass `max_cells`."""
        spans: list[Span] = []
        features: set[str] = set()
        pages = self.pages(stream, str(first_row + 1))
        async for entry in (entry async for page in pages for entry in page if entry.kind == "rows"):
            span = Span.of([entry]).within(first_row, end_row)
            if spans and span.first_row != spans[-1].end_row:  # retention overtook this reader
                break
            features.update(span.batch.features)
            start = spans[0].first_row if spans else span.first_row
            end_row = min(end_row, start + max(1, max_cells // max(len(features), 1)))
            if len((span := span.within(first_row, end_row)).batch):
                spans.append(span)
            if entry.end_row >= end_row:
                break
        return Span.join(spans) if spans else Span(first_row, Batch((), np.empty((0, 0))), np.empty(0))

    async def oldest_row(self, stream: str) -> int:
        """The first row whose readings are still kept."""
        for reply in await self._connection.ask("XRANGE", "log", stream, "-", "+", "COUNT", 1):
            return Entry.parse(reply).first_row
        return 0


def flatten(entries: Iterable[NewEntry]) -> list[Argument]:
    return [argument for entry in entries for argument in entry.shrunk()]


def raise_if_refused(outcome: bytes, stream: str, room: Room) -> None:
    match outcome:
        case b"unknown":
            raise UnknownStreamError(stream)
        case b"reused":
            raise KeyReusedError
        case b"stream_full":
            raise NoRoomError(
                f"This stream has its limit of {room.stream_queue_bytes:,} bytes waiting to be scored."
            )
        case b"partition_full":
            limit = room.partition_queue_bytes
            raise NoRoomError(
                f"This stream's partition has its limit of {limit:,} bytes waiting to be scored."
            )


async def read_pages(
    connection: Connection, kind: keys.StreamKey, stream: str, start: str, end: str
) -> AsyncIterator[list[Any]]:
    """XRANGE in pages that start small and grow to about PAGE_BYTES, since entries differ widely in size."""
    count = 2
    while True:
        page = await connection.ask("XRANGE", kind, stream, start, end, "COUNT", count)
        if page:
            yield page
        if len(page) < count:
            return
        last_id, fields = page[-1]
        start, count = (
            "(" + last_id.decode(),
            max(1, min(16 * count, 2000, PAGE_BYTES // (len(fields[-1]) + 1))),
        )


def _digest(parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()[:12]
