"""Matches a batch's columns to a model's features, and keeps the readings of features that are new."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from eigenstream.batch import Batch, Floats
from eigenstream.detection.exact import Array
from eigenstream.detection.part import Flags
from eigenstream.detection.rules import rule_for
from eigenstream.detection.settings import Settings
from eigenstream.formats.state import State
from eigenstream.limits import MAX_FEATURES
from eigenstream.models.arrays import Indices, take_features

LARGEST_READING = 1e100  # its square, summed over any number of rows, is still finite
_NEWCOMER_ROWS = 128


class Layout(NamedTuple):
    """Where a batch holds each known feature (-1 for nowhere; None if in order), and the unknown ones."""

    columns: tuple[str, ...]
    known: Indices | None
    unknown: Indices

    @classmethod
    def of(cls, columns: tuple[str, ...], features: tuple[str, ...], settings: Settings) -> Self:
        if columns == features:
            return cls(columns, None, np.empty(0, np.intp))
        places = {name: place for place, name in enumerate(columns)}
        known = np.array([places.pop(name, -1) for name in features], np.intp)
        unknown = [place for name, place in places.items() if not rule_for(name, settings).ignore]
        return cls(columns, known, np.array(unknown, np.intp))

    def align(self, values: Floats) -> Floats:
        """The known features' readings, in a new array."""
        if self.known is not None:
            values = take_features(values, self.known, np.nan) if self.columns else _blank(values, self.known)
        return bounded(values)

    def strangers(self, values: Floats, stamps: Floats) -> Batch:
        names = tuple(self.columns[place] for place in self.unknown)
        return Batch(names, bounded(values[:, self.unknown]), stamps)


def _blank(values: Floats, known: Indices) -> Floats:
    return np.full((len(values), len(known)), np.nan)


def unread(values: Floats) -> Flags:
    """The rows that have no reading."""
    empty: Flags = np.isnan(values[:, 0]) if values.shape[1] else np.ones(len(values), bool)
    return np.asarray(np.isnan(values).all(axis=1)) if np.count_nonzero(empty) else empty


def medians(values: Array) -> Floats:
    """Of the readings down the rows, or 0 where there is none."""
    return np.asarray(np.nanmedian(np.where(np.isnan(values).all(axis=0), 0.0, values), axis=0), float)


def bounded(values: Floats) -> Floats:
    """A new array, such as kernels take."""
    return values.clip(-LARGEST_READING, LARGEST_READING, out=np.empty(values.shape))


class Newcomers:
    """The latest rows of the features that the model does not have yet."""

    def __init__(self, names: Sequence[str] = (), table: Floats | None = None) -> None:
        self.names = tuple(names)
        self._table = np.empty((0, 1)) if table is None else table  # timestamps, and then the readings

    def __len__(self) -> int:
        return len(self._table)

    @property
    def batch(self) -> Batch:
        return Batch(self.names, self._table[:, 1:], self._table[:, 0])

    def add(self, batch: Batch) -> None:
        """Takes dated rows, of which each has a reading."""
        assert batch.timestamps is not None
        values = batch.values
        if batch.features != self.names:
            self._widen(batch)
            places = {name: place for place, name in enumerate(batch.features)}
            values = take_features(values, np.array([places.get(name, -1) for name in self.names]), np.nan)
        rows = np.column_stack([batch.timestamps, values])
        rows[np.isnan(rows)] = np.nan  # one NaN of the many, for checkpoints that are equal to the byte
        self._table = np.concatenate([self._table, rows])

    def _widen(self, batch: Batch) -> None:
        """Features line up by their first reading. Only in the first row does the sender's order count."""
        present, known = ~np.isnan(batch.values), set(self.names)
        firsts = zip(present.sum(axis=0), present.argmax(axis=0) + len(self), batch.features, strict=True)
        new = [(row, name) for seen, row, name in firsts if seen and name not in known]
        new.sort(key=lambda first: first if first[0] else (0, ""))
        names = [name for _, name in new[: MAX_FEATURES - len(self.names)]]
        self.names += tuple(names)
        self._table = np.column_stack([self._table, np.full((len(self), len(names)), np.nan)])

    def take(self, least: int, room: int) -> Batch:
        """Remove and return up to `room` features with at least so many readings, and forget old rows."""
        ready = (~np.isnan(self._table[:, 1:])).sum(axis=0) >= least
        ready &= ready.cumsum() <= room
        taken = self._only(ready).batch
        waiting = self._only(~ready)
        waiting._table = waiting._table[-_NEWCOMER_ROWS:]
        waiting = waiting._only(~unread(waiting._table[:, 1:].T))
        self.names, self._table = waiting.names, waiting._table
        return taken

    def _only(self, chosen: np.ndarray) -> Newcomers:
        table = self._table[:, np.concatenate([[True], chosen])]
        names = [name for name, is_chosen in zip(self.names, chosen, strict=True) if is_chosen]
        return Newcomers(names, np.ascontiguousarray(table[~unread(table[:, 1:])]))

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def get_state(self) -> State:
        return {"names": self.names, "table": self._table}
