"""Reads the stored scores and rows of a range."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Batch
from eigenstream.detection.results import Reason
from eigenstream.detection.snapshot import Snapshot
from eigenstream.limits import MAX_CELLS
from eigenstream_service.ranges import RowRange, peaks
from eigenstream_store.scores import ScoreTable
from eigenstream_store.spans import Span, widen
from eigenstream_store.store import Store
from eigenstream_store.streams import StreamRecord

CONTEXT_ROWS = (
    64  # read before a page, since a counter's rate and a row's expectation follow from earlier rows
)


@dataclass(frozen=True)
class Page:
    """`chosen` picks the page's rows out of `span`, which may start earlier."""

    span: Span
    chosen: NDArray[np.intp]
    next_row: int

    def columns(self, chosen: NDArray[np.intp] | None = None) -> dict[str, Any]:
        chosen = self.chosen if chosen is None else chosen
        rows, times = self.span.first_row + chosen, self.span.timestamps[chosen]
        return {"row": rows.tolist(), "timestamp": times.tolist(), "next_row": self.next_row}


def batch_for(snapshot: Snapshot, batch: Batch) -> Batch:
    """With all the snapshot's features, so that rows from before or after them are no error."""
    features = tuple(dict.fromkeys([*batch.features, *snapshot.features]))
    return Batch(features, widen(batch, features), batch.timestamps)


async def read_scores(
    store: Store, record: StreamRecord, wanted: RowRange, points: int | None
) -> tuple[ScoreTable, int]:
    """The scores, and the row that the next page starts from."""
    rows_scored = record.count("rows_scored")
    first_row = wanted.first_row(await store.scores.oldest_row(record.name), rows_scored)
    end_row = min(wanted.to_row, rows_scored)
    if not (points or wanted.is_timed):
        end_row = min(end_row, first_row + wanted.limit)
    table = await store.scores.read(record.name, first_row, end_row)
    if len(table):
        wanted.first_row(int(table.rows[0]), rows_scored)  # it may have expired meanwhile
    table = table[wanted.covers(table.timestamps)]
    if points:
        return table[peaks(table.packed["score"], points)], max(first_row, end_row)
    next_row = int(table.rows[wanted.limit]) if len(table) > wanted.limit else max(first_row, end_row)
    return table[: wanted.limit], next_row


async def read_rows(
    store: Store, record: StreamRecord, wanted: RowRange, *, whole: bool = False, context: int = 0
) -> Page:
    """A page, or the `whole` range as far as memory allows."""
    rows_accepted = record.count("rows_accepted")
    first_row = wanted.first_row(await store.log.oldest_row(record.name), rows_accepted)
    end_row = min(wanted.to_row, rows_accepted)
    if wanted.is_timed:
        first_row = await _first_in_time(store, record.name, wanted, first_row, end_row)
    if not whole:
        end_row = min(end_row, first_row + wanted.limit)
    span = await store.log.rows(
        record.name, max(0, first_row - context), end_row, MAX_CELLS * (2 if whole else 1)
    )
    if len(span.batch):
        wanted.first_row(span.first_row, rows_accepted)  # it may have expired meanwhile
    is_wanted = wanted.covers(span.timestamps) & (np.arange(span.first_row, span.end_row) >= first_row)
    return Page(span, np.flatnonzero(is_wanted), max(first_row, span.end_row))


async def paused_rows(store: Store, stream: str, span: Span) -> NDArray[np.intp]:
    """The places in `span` at which the machine was off, settling or under maintenance."""
    table = await store.scores.read(stream, span.first_row, span.end_row)
    is_paused = np.isin(table.scores.reason, [Reason.INACTIVE, Reason.MAINTENANCE])
    return np.asarray(table.rows[is_paused] - span.first_row, np.intp)


async def _first_in_time(store: Store, stream: str, wanted: RowRange, first_row: int, end_row: int) -> int:
    """Scores are far smaller than rows, so their timestamps serve as the index."""
    table = await store.scores.read(stream, first_row, end_row)
    if not len(table) or table.rows[0] > first_row:
        return first_row
    matches = table.rows[wanted.covers(table.timestamps)]
    return int(matches[0]) if len(matches) else int(table.rows[-1]) + 1
