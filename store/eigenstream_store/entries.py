"""What a stream's log holds: batches of rows, and the orders that must take effect between them."""

import struct
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from eigenstream.batch import Batch
from eigenstream_store import decimals

Kind = Literal[
    "rows",
    "settings",  # JSON: the stream's settings
    "verdict",  # JSON: `VerdictOrder`
    "restore",  # a snapshot file to go back to
    "baseline",  # a snapshot file to measure drift from, or nothing
    "reset",
    "leave",  # the sender has gone for good, so its silence is no incident
]

# A long batch is split into entries, so that it neither holds up other streams nor expires all at once.
CELLS_PER_ENTRY = 49_152
MIN_ROWS_PER_ENTRY = 64

_TRAILER = struct.Struct("<IIB")  # rows, features, flags
_TIMED, _HISTORY, _DECIMAL = 1, 2, 4
_LEAST_CELLS_TO_SHRINK = 100


class NewEntry(NamedTuple):
    kind: Kind
    data: bytes = b""
    rows: int = 0

    def shrunk(self) -> NewEntry:
        """As it is stored: with its readings as decimals, if that is worth the while.

        An idempotency key's digest is of the entry before this, so a repeat matches however it was stored.
        """
        if self.kind != "rows":
            return self
        rows, width, flags = _trailer(self.data)
        values = np.ndarray((rows, width), "<f8", self.data)
        if values.size < _LEAST_CELLS_TO_SHRINK or not (packed := decimals.pack(values)):
            return self
        rest = self.data[values.nbytes : -_TRAILER.size]
        return self._replace(data=b"".join([packed, rest, _TRAILER.pack(rows, width, flags | _DECIMAL)]))


@dataclass(frozen=True, slots=True)
class Entry:
    end_row: int  # the number of rows up to and including this entry
    sequence: int  # counts a stream's entries from 1
    kind: Kind
    arrived_at: float
    data: bytes

    @classmethod
    def parse(cls, reply: list[Any]) -> Entry:
        entry_id, (_, kind, _, arrived_at, _, data) = reply
        end_row, sequence = entry_id.split(b"-")
        return cls(int(end_row), int(sequence), kind.decode(), float(arrived_at), data)

    @property
    def id(self) -> str:
        return f"{self.end_row}-{self.sequence}"

    @property
    def first_row(self) -> int:
        return self.end_row - (_trailer(self.data)[0] if self.kind == "rows" else 0)

    @property
    def history(self) -> range:
        """Its rows, if their sender said that they are old."""
        _, _, flags = _trailer(self.data)
        return range(self.first_row, self.end_row) if flags & _HISTORY else range(0)

    @property
    def features(self) -> tuple[str, ...]:
        rows, width, flags = _trailer(self.data)
        start = self._readings_size(rows, width, flags) + 8 * rows * bool(flags & _TIMED)
        return _decode_features(self.data[start : -_TRAILER.size])

    def batch(self) -> Batch:
        rows, width, flags = _trailer(self.data)
        shape, end = (rows, width), self._readings_size(rows, width, flags)
        values = (
            decimals.unpack(self.data, shape) if flags & _DECIMAL else np.ndarray(shape, "<f8", self.data)
        )
        # A copy, as packed readings may end at any byte and would leave a view unaligned.
        timestamps = np.frombuffer(self.data[end : end + 8 * rows], "<f8") if flags & _TIMED else None
        return Batch(self.features, values, timestamps)

    def _readings_size(self, rows: int, width: int, flags: int) -> int:
        return decimals.size(self.data, (rows, width)) if flags & _DECIMAL else 8 * rows * width


def row_entries(batch: Batch, history: bool = False) -> list[NewEntry]:
    """Pack a batch as float64 readings, then timestamps, then feature names."""
    width = len(batch.features)
    step = max(MIN_ROWS_PER_ENTRY, CELLS_PER_ENTRY // max(width, 1))
    names, entries = msgspec.json.encode(batch.features), []
    for start in range(0, len(batch), step):
        part = batch[start : start + step]
        arrays = [part.values] if part.timestamps is None else [part.values, part.timestamps]
        numbers = [np.ascontiguousarray(array, "<f8").data for array in arrays]
        trailer = _TRAILER.pack(len(part), width, _TIMED * (part.timestamps is not None) | _HISTORY * history)
        entries.append(NewEntry("rows", b"".join([*numbers, names, trailer]), len(part)))
    return entries


def _trailer(data: bytes) -> tuple[int, int, int]:
    return _TRAILER.unpack(data[-_TRAILER.size :])


@lru_cache(maxsize=256)
def _decode_features(names: bytes) -> tuple[str, ...]:
    return msgspec.json.decode(names, type=tuple[str, ...])
