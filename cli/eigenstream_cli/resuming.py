"""How many of a recording's rows a stream already has.

The stream itself is the record: its last rows are looked up in the files. So a send can be resumed from any
machine, and an export that overlaps the previous one adds only what is new.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from eigenstream.batch import Batch
from eigenstream.errors import InputError
from eigenstream.evaluation.summary import moment
from eigenstream.formats.files import Recording
from eigenstream.formats.messages import show
from eigenstream_client import Client, NotFoundError
from eigenstream_client.replies import RowPage

Overlap = Literal["stop", "skip", "send"]

_TAIL_ROWS = 32
_SCAN_CELLS = 1_000_000


@dataclass(frozen=True)
class Progress:
    stored: int  # rows in the stream
    skipped: int  # rows of the recording that are not to be sent


def find_progress(
    client: Client, name: str, recording: Recording, stream: str | None, overlap: Overlap
) -> Progress:
    try:
        tail = client.rows(name, from_row=-_TAIL_ROWS)
    except NotFoundError:
        return Progress(0, 0)
    if not tail.row or overlap == "send":
        return Progress(tail.next_row, 0)
    ends = list(_matches(tail, recording, stream))
    is_unclear = not recording.timed and (len(ends) > 1 or tail.rows[1:2] * len(tail.rows) == tail.rows)
    if ends := [end for end in ends if end <= tail.next_row]:
        if is_unclear and overlap == "stop":
            raise InputError(
                f"The stream {show(name)} ends in rows that these files repeat, so it may or may not have their "
                "first rows. Nothing was sent. Pass --overlap skip to resume, or --overlap send to send all rows."
            )
        return Progress(tail.next_row, max(ends))
    earlier = _count_until(tail.timestamp[-1], recording, stream)
    if earlier and overlap == "stop":
        raise InputError(
            f"The stream {show(name)} has rows up to {moment(tail.timestamp[-1])} UTC, and these files have "
            f"{earlier:,} from then or before that do not lead up to them. Nothing was sent. Choose another "
            "--stream, or pass --overlap skip to send only later rows, or --overlap send to send them all."
        )
    return Progress(tail.next_row, earlier)


def _batches(recording: Recording, stream: str | None) -> Iterator[tuple[int, Batch]]:
    size = _SCAN_CELLS // len(recording.features_of(stream))
    for start in range(0, recording.streams[stream], size):
        yield start, recording.read(stream, start, start + size).batch


def _count_until(time: float, recording: Recording, stream: str | None) -> int:
    times = (batch.timestamps for _, batch in _batches(recording, stream))
    return sum(int(np.count_nonzero(each <= time)) for each in times if each is not None)


def _matches(tail: RowPage, recording: Recording, stream: str | None) -> Iterator[int]:
    """Each number of rows after which the recording reads like the end of the stream."""
    shared = list(set(recording.features_of(stream)).intersection(tail.features))
    if not shared:
        return
    stored = Batch(tuple(tail.features), np.array(tail.rows, np.float64), np.array(tail.timestamp))
    wanted = _comparable(stored, shared, recording.timed)
    for start, batch in _batches(recording, stream):
        before = min(start, len(wanted) - 1)
        rows = _comparable(
            recording.read(stream, start - before, start + len(batch)).batch, shared, recording.timed
        )
        ends = np.arange(before, len(rows))
        for back, row in enumerate(wanted[::-1]):
            ends = ends[(ends < back) | (rows[np.maximum(ends - back, 0)] == row).all(axis=1)]
        for end in (ends + start - before + 1).tolist():
            # Without times, a few equal rows may be chance, unless they are all that the files have.
            if recording.timed or end >= len(wanted) or end == recording.streams[stream]:
                yield end


def _comparable(batch: Batch, features: list[str], timed: bool) -> np.ndarray:
    columns = {name: at for at, name in enumerate(batch.features)}
    values = np.nan_to_num(batch.values[:, [columns[name] for name in features]], nan=np.inf)
    return np.column_stack([values, batch.timestamps]) if timed and batch.timestamps is not None else values
