"""Which rows a query of history asks for, and how a long range is thinned."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from fastapi import Depends, Query
from numpy.typing import NDArray

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.formats.timestamps import parse_timestamp
from eigenstream.limits import MAX_ROWS
from eigenstream_service.service import Service
from eigenstream_store.errors import ExpiredError
from eigenstream_store.streams import StreamRecord

MAX_ROW = 2**53
MAX_WAIT_S = 30

Points = Annotated[
    int | None,
    Query(
        ge=1,
        le=10_000,
        description="Thin the whole range to this many rows, keeping peaks, in place of `limit`.",
    ),
]


@dataclass(frozen=True)
class RowRange:
    from_row: int | None
    to_row: int
    limit: int
    start: float
    end: float
    wait_s: float

    @property
    def is_timed(self) -> bool:
        return self.start > -np.inf or self.end < np.inf

    def first_row(self, oldest_row: int, end_row: int) -> int:
        if self.from_row is None:
            return oldest_row
        if self.from_row < 0:
            return max(oldest_row, end_row + self.from_row)
        if self.from_row < oldest_row:
            raise ExpiredError(oldest_row)
        return self.from_row

    def covers(self, timestamps: Floats) -> NDArray[np.bool_]:
        return (timestamps >= self.start) & (timestamps < self.end)

    async def open(self, service: Service, stream: str) -> StreamRecord:
        """The stream, once it has scored a row of this range or the wait is over."""
        if not self.wait_s:
            return await service.store.streams.get(stream)
        wanted = max(self.from_row or 0, 0)
        with service.waits.take():
            return await service.store.streams.wait_until(
                stream,
                lambda record: record.count("rows_scored") > wanted or service.stopping.is_set(),
                self.wait_s,
            )


async def _row_range(
    from_row: Annotated[
        int | None,
        Query(
            ge=-MAX_ROW,
            le=MAX_ROW,
            description="By default the oldest kept. A negative one counts from the end.",
        ),
    ] = None,
    to_row: Annotated[int, Query(ge=0, le=MAX_ROW, description="The row to stop before.")] = MAX_ROW,
    limit: Annotated[int, Query(ge=1, le=MAX_ROWS)] = 1000,
    start: Annotated[str | None, Query(max_length=64, description="ISO 8601 or Unix time.")] = None,
    end: Annotated[str | None, Query(max_length=64, description="The time to stop before.")] = None,
    wait: Annotated[
        float, Query(ge=0, le=MAX_WAIT_S, description="Seconds to wait for `from_row` to come.")
    ] = 0,
) -> RowRange:
    return RowRange(from_row, to_row, limit, _time("start", start, -np.inf), _time("end", end, np.inf), wait)


def _time(name: str, text: str | None, default: float) -> float:
    try:
        return default if not text else parse_timestamp(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


RangeParam = Annotated[RowRange, Depends(_row_range)]


def peaks(values: Floats, points: int) -> NDArray[np.intp]:
    """Cut the rows into at most `points` equal parts, and give the row of each part's peak, for each column."""
    size = max(1, -(-len(values) // points))
    starts = np.arange(0, len(values), size)
    padded = np.full((len(starts) * size, *values.shape[1:]), -np.inf)
    padded[: len(values)] = np.nan_to_num(values, nan=-1.0)
    best: NDArray[np.intp] = padded.reshape(len(starts), size, *values.shape[1:]).argmax(axis=1)
    return (best.T + starts).T
