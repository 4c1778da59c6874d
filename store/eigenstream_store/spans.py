"""Numbered rows, as they come out of a log."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from eigenstream.batch import Batch, Floats
from eigenstream_store.entries import Entry


@dataclass(frozen=True, slots=True)
class Span:
    """Consecutive rows. `batch` has the sender's timestamps; `timestamps` has arrival times in their gaps."""

    first_row: int
    batch: Batch
    timestamps: Floats

    @property
    def end_row(self) -> int:
        return self.first_row + len(self.batch)

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Span:
        """Takes consecutive entries of rows."""
        batches = [entry.batch() for entry in entries]
        batch = _join(batches)
        timestamps = batch.timestamps
        if timestamps is None or np.count_nonzero(np.isnan(timestamps)):
            arrivals = np.repeat([entry.arrived_at for entry in entries], list(map(len, batches)))
            timestamps = (
                arrivals if timestamps is None else np.where(np.isnan(timestamps), arrivals, timestamps)
            )
        return cls(entries[-1].end_row - len(batch), batch, timestamps)

    @classmethod
    def join(cls, spans: Sequence[Span]) -> Span:
        timestamps = np.concatenate([span.timestamps for span in spans])
        return cls(spans[0].first_row, _join([span.batch for span in spans]), timestamps)

    def within(self, first_row: int, end_row: int) -> Span:
        rows = slice(max(first_row - self.first_row, 0), max(end_row - self.first_row, 0))
        return Span(max(first_row, self.first_row), self.batch[rows], self.timestamps[rows])


def _join(batches: Sequence[Batch]) -> Batch:
    """Features that a batch lacks are missing in its rows."""
    if len(batches) == 1:
        return batches[0]
    features = batches[0].features
    if any(batch.features != features for batch in batches):
        features = tuple(dict.fromkeys(chain.from_iterable({batch.features: None for batch in batches})))
    values = np.concatenate([widen(batch, features) for batch in batches])
    if all(batch.timestamps is None for batch in batches):
        return Batch(features, values)
    sent = [
        np.full(len(batch), np.nan) if batch.timestamps is None else batch.timestamps for batch in batches
    ]
    return Batch(features, values, np.concatenate(sent))


def widen(batch: Batch, features: tuple[str, ...]) -> Floats:
    """The readings under `features`, which must include the batch's own."""
    if batch.features == features:
        return batch.values
    columns = {name: column for column, name in enumerate(features)}
    values = np.full((len(batch), len(features)), np.nan)
    values[:, [columns[name] for name in batch.features]] = batch.values
    return values
