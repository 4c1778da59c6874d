"""What the latest rows leave behind for the next: readings, trends and smoothed errors."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.errors import MEAN, TYPICAL, excuse
from eigenstream.detection.exact import hold, smooth
from eigenstream.detection.part import Flags, Part, Singles

TREND_RATE = 0.05
SMOOTHING = 0.2, 0.07  # of the mean errors, and of the worst, which single features often send up
FIRST_SHARE = 0.3  # of an error that the row before did not have
_SETTLING_ROWS = 64  # in which a trend forgets a break
_HELD_ROWS = 8


class History(Part):
    """`present` is None where every reading is."""

    def __init__(self, width: int) -> None:
        self.offset = np.zeros(width)  # of the latest row's mode
        self.unsettled = np.full(width, _SETTLING_ROWS, np.int32)  # rows to go until the trend counts
        self.last, self.trend = np.zeros((2, width), np.float32)  # in standard deviations from the mean
        self.reading = np.full(width, np.nan)
        self.rest = np.zeros(width, np.int32)
        self.longest_rest = np.zeros(width, np.int32)
        self.absence = np.zeros(width, np.int32)
        self.tail = np.zeros((0, width))  # the latest rows, if a model looks at windows
        self.error, self.counted, self.smoothed = np.zeros((3, 2, width), np.float32)

    def steps(self, deviations: Singles, present: Flags | None) -> tuple[Singles, Singles]:
        """Each deviation from the mean less the one before, and the deviations with gaps filled."""
        held = hold(deviations, present, self.last)
        self.last = held[-1].copy()
        return held[1:] - held[:-1], held[1:]

    def after_tail(self, rows: Floats, count: int) -> Floats:
        """The rows, after so many before them. The earliest that is known stands for any that are not."""
        series = np.concatenate([self.tail[-count:], rows])
        series = np.pad(series, ((count + len(rows) - len(series), 0), (0, 0)), "edge")
        self.tail = series[-count:].copy()
        return series

    def trends(self, deviations: Singles) -> Singles:
        """The moving average of the rows before each row."""
        trends = smooth(deviations, TREND_RATE, self.trend)
        self.trend = trends[-1].copy()
        return trends[:-1]

    def settle(self, deviations: Singles) -> None:
        """Carry on as if the features had long been at these deviations."""
        self.last, self.trend = deviations, deviations
        self.unsettled = np.zeros_like(self.unsettled)

    def rebase(self, ratio: Floats, shift: Floats | float) -> None:
        """Follow a change of the features' means and scales."""
        self.last, self.trend = (ratio * [self.last, self.trend] + shift).clip(-100, 100).astype(np.float32)

    def restart(self, features: Flags) -> None:
        """Forget these features' errors, and their past."""
        self.smoothed = np.where(features, excuse(self.smoothed), self.smoothed)
        self.error = np.where(features, excuse(self.error), self.error)
        self.counted = np.where(features, excuse(self.counted), self.counted)
        self.unsettled = np.where(features, np.int32(_SETTLING_ROWS), self.unsettled)

    def broken(self, breaks: Flags, offsets: Floats | None) -> Flags | None:
        """The cells, if any, that come too soon after a break or a change of mode for their past to count."""
        if offsets is not None:
            held = hold(offsets, None, self.offset)
            breaks, self.offset = breaks | (held[1:] != held[:-1]), offsets[-1].copy()
        if not breaks.any() and not self.unsettled.any():
            return None
        since = _rows_since(breaks, _SETTLING_ROWS - 1 - self.unsettled)
        self.unsettled = np.maximum(_SETTLING_ROWS - 1 - since[-1], 0)
        return since < _SETTLING_ROWS

    def rests(self, readings: Floats, present: Flags | None) -> np.ndarray:
        """For how many readings each feature has been the same."""
        held = hold(readings, present, self.reading)
        moved, rests = held[1:] != held[:-1], np.zeros(readings.shape, np.int32)
        if not moved.all():
            some = (~moved.all(axis=0)).nonzero()[0]
            rests[:, some] = _rows_since(
                moved[:, some], self.rest[some], None if present is None else present[:, some]
            )
            self.longest_rest = np.maximum(self.longest_rest, rests.max(axis=0))
        self.reading, self.rest = held[-1].copy(), rests[-1].copy()
        return rests

    def take_finished_rests(self) -> Floats:
        """The longest rests since the last call, but for those that still go on."""
        finished = np.where(self.rest < self.longest_rest, self.longest_rest, 0.0)
        self.longest_rest = np.zeros_like(self.rest)
        return finished

    def smooth_errors(self, errors: Singles, present: Flags | None) -> Singles:
        """A missing reading keeps its feature's error for a few rows: devices may take turns to report.

        An error counts in full only if the row before bears it out, so one outlier pages nobody.
        """
        held = hold(errors, None if present is None else present[:, None], self.error)
        totals, self.error = held[:, MEAN].sum(axis=1), held[-1].copy()
        borne_out = np.fmin(totals[:-1] / totals[1:], np.float32(1))
        errors = held[1:] * (np.float32(FIRST_SHARE) + np.float32(1 - FIRST_SHARE) * borne_out)[:, None, None]
        if present is None:
            self.counted, self.absence = errors[-1].copy(), np.zeros(len(self.absence), np.int32)
        else:
            errors, absence = (
                hold(errors, present[:, None], self.counted)[1:],
                _rows_since(present, self.absence),
            )
            self.counted, self.absence = errors[-1].copy(), absence[-1].copy()
            errors = np.where(absence[:, None] > _HELD_ROWS, TYPICAL, errors)
        for kind, rate in enumerate(SMOOTHING):
            errors[:, kind] = smooth(errors[:, kind], rate, self.smoothed[kind])[1:]
        self.smoothed = errors[-1].copy()
        return errors


def _rows_since(flags: Flags, earlier: np.ndarray, counted: Flags | None = None) -> np.ndarray:
    """For each cell, the rows since the latest flagged one, given that count for the row before the first.

    With `counted`, only those cells are rows.
    """
    if counted is None:
        counts = np.arange(1, len(flags) + 1, dtype=np.int32)[:, None]
    else:
        counts = counted.cumsum(axis=0, dtype=np.int32)
    since: np.ndarray = counts - np.maximum.accumulate(np.where(flags, counts, -earlier), axis=0)
    np.minimum(since, 2**30, out=since)
    return since
