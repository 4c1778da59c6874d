"""Numbered rows, as they come out of a log."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    def of(cls, entry: Entry) -> "Span":
        batch = entry.batch()
        if batch.timestamps is None:
            timestamps = np.full(len(batch), entry.arrived_at)
        else:
            timestamps = np.where(np.isnan(batch.timestamps), entry.arrived_at, batch.timestamps)
        return cls(entry.end_row - len(batch), batch, timestamps)

    @classmethod
    def join(cls, spans: Sequence["Span"]) -> "Span":
        """Features that a span lacks are missing in its rows."""
        if len(spans) == 1:
            return spans[0]
        features = tuple(
            dict.fromkeys(name for names in dict.fromkeys(s.batch.features for s in spans) for name in names)
        )
        values = np.concatenate([widen(span.batch, features) for span in spans])
        sent = [
            s.batch.timestamps if s.batch.timestamps is not None else np.full(len(s.batch), np.nan)
            for s in spans
        ]
        is_timed = any(span.batch.timestamps is not None for span in spans)
        batch = Batch(features, values, np.concatenate(sent) if is_timed else None)
        return cls(spans[0].first_row, batch, np.concatenate([span.timestamps for span in spans]))

    def within(self, first_row: int, end_row: int) -> "Span":
        rows = slice(max(first_row - self.first_row, 0), max(end_row - self.first_row, 0))
        return Span(max(first_row, self.first_row), self.batch[rows], self.timestamps[rows])


def widen(batch: Batch, features: tuple[str, ...]) -> Floats:
    """The readings under `features`, which must include the batch's own."""
    if batch.features == features:
        return batch.values
    columns = {name: column for column, name in enumerate(features)}
    values = np.full((len(batch), len(features)), np.nan)
    values[:, [columns[name] for name in batch.features]] = batch.values
    return values
