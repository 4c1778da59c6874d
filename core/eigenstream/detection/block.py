"""The rows that have been scored and wait to be learned."""

from bisect import bisect_right
from typing import NamedTuple, Self

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.exact import Array
from eigenstream.detection.kernel import kernel
from eigenstream.detection.part import Flags, Part, Singles
from eigenstream.detection.spread import VIEWS
from eigenstream.formats.state import State

FIRST_BLOCK_ROWS = 48
WARM_UP_ROWS = 96
LARGEST_BLOCK_ROWS = 256
_SIZES = (FIRST_BLOCK_ROWS, 16, 32, 64, 128, LARGEST_BLOCK_ROWS)
_SIZES_FROM = (FIRST_BLOCK_ROWS, WARM_UP_ROWS, 256, 512, 2048)  # the rows at which each next size begins
SAMPLE_ROWS = 32


def block_end(rows: int) -> int:
    """The count of rows at which the block that follows so many rows is learned."""
    size = _SIZES[bisect_right(_SIZES_FROM, rows)]
    return (rows // size + 1) * size


class Stay(NamedTuple):
    """The last rows of an incident that ended by itself, and its first and last position."""

    sample: Floats
    start: int
    end: int


class Block(Part):
    """Chunks are joined only when they are read, so that adding a row copies no others."""

    not_by_feature = ("stamps", "measures", "marks", "stay_spans")
    LATE, HEALTHY, BRIEF = range(3)
    """The columns of `marks`. A brief row is in no incident, or early in one that is not known as a fault."""

    def __init__(self, width: int) -> None:
        self.values = np.zeros((0, width))
        self.excess = np.zeros((0, 2, width), np.uint8)  # as the rhythm keeps errors
        self.stamps = np.zeros(0)
        self.measures = np.zeros((0, 2), np.float32)
        self.marks = np.zeros((0, 3), bool)
        self.sums = np.zeros((2, VIEWS, width), np.float32)  # of the spreads that are learned, and squares
        self.counts = np.zeros(width, np.int64)
        self.trend = np.zeros(width, np.float32)  # before its first row
        self.stay_samples = np.zeros((0, SAMPLE_ROWS, width))
        self.stay_spans = np.zeros((0, 2), np.int64)
        self._chunks: list[tuple[Array, ...]] = []

    @property
    def is_empty(self) -> bool:
        return not self._chunks and not len(self.values)

    def add(self, values: Floats, excess: Array, stamps: Floats, measures: Singles, marks: Flags) -> None:
        self._chunks.append((values, excess, stamps, measures, marks))
        if len(self._chunks) > 16:
            self.join()

    def add_spreads(self, spreads: Singles, counted: Flags, limit: Singles) -> None:
        """Summed now, since keeping six views of each reading would take six times the room."""
        _add_spreads(spreads, counted, limit, self.sums, self.counts)

    def add_stay(self, stay: Stay) -> None:
        self.stay_samples = np.concatenate([self.stay_samples, stay.sample[None]])
        self.stay_spans = np.concatenate([self.stay_spans, [stay[1:]]])

    @property
    def stays(self) -> list[Stay]:
        return [
            Stay(sample, *span)
            for sample, span in zip(self.stay_samples, self.stay_spans.tolist(), strict=True)
        ]

    @property
    def _columns(self) -> tuple[Array, ...]:
        return self.values, self.excess, self.stamps, self.measures, self.marks

    def join(self) -> None:
        if self._chunks:
            columns = map(np.concatenate, zip(self._columns, *self._chunks, strict=True))
            self.values, self.excess, self.stamps, self.measures, self.marks = columns
            self._chunks = []

    def get_state(self) -> State:
        self.join()
        # There are many NaNs, and which one marks a gap depends on how the row was sent.
        return super().get_state() | {"values": np.where(np.isnan(self.values), np.nan, self.values)}

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        block = super().from_state(state, width)
        if len({len(column) for column in block._columns}) > 1:
            raise ValueError("the columns of its block differ in length")
        return block


@kernel
def _add_spreads(spreads: Singles, counted: Flags, limit: Singles, sums: Singles, counts: np.ndarray) -> None:
    count, width = counted.shape
    for row in range(count):
        for view in range(VIEWS):
            for feature in range(width):
                most = limit[view, feature] * np.float32(counted[row, feature])
                bounded = max(min(spreads[row, view, feature], most), -most)
                sums[0, view, feature] += bounded
                sums[1, view, feature] += bounded * bounded
        for feature in range(width):
            counts[feature] += counted[row, feature]
