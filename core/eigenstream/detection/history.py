"""What the latest rows leave behind for the next: readings, trends and smoothed errors."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.exact import hold, smooth
from eigenstream.detection.part import Flags, Part, Singles

TREND_RATE = 0.05
SMOOTHING = 0.15
TYPICAL_ERROR = 0.08
_HELD_ROWS = 8


class History(Part):
    """`present` is None where every reading is."""

    def __init__(self, width: int) -> None:
        self.unsettled = False  # after a warm start, until the first row
        self.last = np.zeros(width)
        self.trend = np.zeros(width)
        self.reading = np.full(width, np.nan)
        self.rest = np.zeros(width, np.int32)
        self.longest_rest = np.zeros(width, np.int32)
        self.absence = np.zeros(width, np.int32)
        self.error = np.zeros(width, np.float32)
        self.smoothed = np.zeros(width, np.float32)

    def steps(self, deviations: Floats, present: Flags | None) -> tuple[Floats, Floats]:
        """Each deviation from the mean less the one before, and the deviations with gaps filled."""
        held = hold(deviations, present, self.last)
        self.last = held[-1].copy()
        return held[1:] - held[:-1], held[1:]

    def changes(self, deviations: Floats) -> Floats:
        """Each deviation less the trend, which the row itself has moved by a fixed share."""
        trend, self.trend = smooth(deviations, TREND_RATE, self.trend)
        changes: Floats = deviations - trend
        return changes

    def rebase(self, shift: Floats) -> None:
        """Follow a change of the means."""
        self.last, self.trend = self.last + shift, self.trend + (1 - TREND_RATE) * shift

    def restart(self, features: Flags, deviations: Floats, unseasonal: Floats) -> None:
        """Carry on as if these features had long been at these deviations, and had no error."""
        self.last = np.where(features, deviations, self.last)
        self.trend = np.where(features, (1 - TREND_RATE) * unseasonal, self.trend)
        self.smoothed = np.where(features, np.minimum(self.smoothed, TYPICAL_ERROR), self.smoothed)
        self.error = np.where(features, np.minimum(self.error, TYPICAL_ERROR), self.error)

    def rests(self, readings: Floats, present: Flags | None) -> np.ndarray:
        """For how many rows each reading has been the same."""
        held = hold(readings, present, self.reading)
        rests = _rows_since(held[1:] != held[:-1], self.rest)
        self.reading, self.rest = held[-1].copy(), rests[-1].copy()
        self.longest_rest = np.maximum(self.longest_rest, rests.max(axis=0))
        return rests

    def take_finished_rests(self) -> Floats:
        """The longest rests since the last call, but for those that still go on."""
        finished = np.where(self.rest < self.longest_rest, self.longest_rest, 0.0)
        self.longest_rest = np.zeros_like(self.rest)
        return finished

    def smooth_errors(self, errors: Singles, present: Flags | None) -> Singles:
        """A missing reading keeps its feature's error for a few rows: devices may take turns to report."""
        if present is None:
            self.error, self.absence = errors[-1].copy(), np.zeros(len(self.absence), np.int32)
        else:
            held, absence = hold(errors, present, self.error)[1:], _rows_since(present, self.absence)
            self.error, self.absence = held[-1].copy(), absence[-1].copy()
            errors = np.where(absence > _HELD_ROWS, np.float32(TYPICAL_ERROR), held)
        smoothed, self.smoothed = smooth(errors, SMOOTHING, self.smoothed)
        return smoothed


def _rows_since(flags: Flags, earlier: np.ndarray) -> np.ndarray:
    """For each cell, the rows since the latest flagged one, given that count for the row before the first."""
    counts = np.arange(1, len(flags) + 1, dtype=np.int32)[:, None]
    since: np.ndarray = counts - np.maximum.accumulate(np.where(flags, counts, -earlier), axis=0)
    return np.minimum(since, 2**30, out=since)
