"""Reads a member's next rows, with what its detector made of them."""

import numpy as np

from eigenstream.detection.results import Reason
from eigenstream.fleet.pool import RECENT_ROWS, Stretch
from eigenstream_store.spans import Span
from eigenstream_store.store import Store
from eigenstream_store.streams import StreamRecord

MIN_ROWS = 16  # before a member is read at all, so that a wild reading stands out
CELLS_PER_STRETCH, MAX_ROWS_PER_STRETCH = 400_000, 20_000


def has_news(member: StreamRecord, cursor: int | None) -> bool:
    return member.count("rows_scored") >= (MIN_ROWS if cursor is None else cursor + 1)


async def read_stretch(store: Store, member: StreamRecord, cursor: int | None) -> Stretch | None:
    """From the cursor, or else from the oldest row kept. None if the stream was deleted meanwhile."""
    span = None if cursor is None else await _read(store, member, cursor)
    if span is None or not len(span.batch):
        span = await _read(store, member, max(cursor or 0, await store.log.oldest_row(member.name)))
    stored = await store.scores.read(member.name, span.first_row, span.end_row)
    current = await store.streams.find(member.name)
    if not len(span.batch) or current is None or current.generation != member.generation:
        return None
    reason, is_anomalous = np.full(len(span.batch), Reason.WARMING_UP), np.zeros(len(span.batch), bool)
    scores, rows = stored.scores, stored.rows - span.first_row
    reason[rows], is_anomalous[rows] = scores.reason, scores.anomalous | (scores.score >= 1)
    return Stretch(
        generation=member.generation,
        batch=span.batch,
        end_row=span.end_row,
        is_new=np.arange(span.first_row, span.end_row) >= (cursor or 0),
        is_running=(reason != Reason.INACTIVE) & (reason != Reason.MAINTENANCE),
        is_anomalous=is_anomalous,
    )


async def _read(store: Store, member: StreamRecord, start: int) -> Span:
    rows = min(CELLS_PER_STRETCH // max(len(member.features), 1), MAX_ROWS_PER_STRETCH)
    end_row = min(start + rows, member.count("rows_scored"))
    return await store.log.rows(member.name, max(0, start - RECENT_ROWS), end_row)
