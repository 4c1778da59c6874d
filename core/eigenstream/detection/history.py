"""What the latest rows leave behind for the next: readings, trends and smoothed errors."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.errors import MEAN, TYPICAL, excuse
from eigenstream.detection.exact import hold
from eigenstream.detection.kernel import kernel, step
from eigenstream.detection.part import Flags, Part, Singles, some
from eigenstream.detection.spread import View

TREND_RATE = np.float32(0.05)
# Of the mean errors, and of the worst, which single features often send up.
SMOOTHING = np.array([0.2, 0.07], np.float32)
FIRST_SHARE = np.float32(0.3)  # of an error that the row before did not have
_SETTLING_ROWS = 64  # in which a trend forgets a break
_HELD_ROWS = 8
_MOST_ROWS = 2**30  # that are counted
_AWAY = np.float32(3)  # standard deviations
_TINY = np.float32(1e-12)  # keeps an average of zeros clear of subnormal numbers, which are very slow
_ONE = np.float32(1)


class History(Part):
    """No snapshot shares its arrays, so they are changed in place."""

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

    def add_views(self, residuals: Singles, present: Flags, rhythm: Singles, trust: Singles) -> Flags:
        """Fill in the views that need the past. Says which readings have come back from far away."""
        is_back = np.empty(present.shape, bool)
        _add_views(residuals, present, rhythm, trust, self.last, self.trend, is_back)
        return is_back

    def after_tail(self, rows: Floats, count: int) -> Floats:
        """The rows, after so many before them. The earliest that is known stands for any that are not."""
        series = np.concatenate([self.tail[-count:], rows])
        series = np.pad(series, ((count + len(rows) - len(series), 0), (0, 0)), "edge")
        self.tail = series[-count:].copy()
        return series

    def settle(self, deviations: Singles) -> None:
        """Carry on as if the features had long been at these deviations."""
        self.last[:] = self.trend[:] = deviations
        self.unsettled = np.zeros_like(self.unsettled)

    def rebase(self, ratio: Floats, shift: Floats) -> None:
        """Follow a change of the features' means and scales."""
        _rebase(self.last, ratio, shift)
        _rebase(self.trend, ratio, shift)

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
        if not some(breaks) and not some(self.unsettled):
            return None
        _settle(breaks, self.unsettled)
        return breaks

    def stuck(self, readings: Floats, present: Flags, after: Floats) -> Flags:
        """The cells at which a feature has been the same for more than so many readings."""
        stuck = np.empty(readings.shape, bool)
        _count_rests(readings, present, after, self.reading, self.rest, self.longest_rest, stuck)
        return stuck

    def take_finished_rests(self) -> Floats:
        """The longest rests since the last call, but for those that still go on."""
        finished = np.where(self.rest < self.longest_rest, self.longest_rest, 0.0)
        self.longest_rest = np.zeros_like(self.rest)
        return finished

    def smooth_errors(self, errors: Singles, present: Flags) -> Singles:
        """A missing reading keeps its feature's error for a few rows: devices may take turns to report.

        An error counts in full only if the row before bears it out, so one outlier pages nobody.
        """
        smoothed = np.empty_like(errors)
        _smooth_errors(errors, present, self.error, self.counted, self.absence, self.smoothed, smoothed)
        return smoothed


@step
def follow(average: np.float32, value: np.float32, rate: np.float32) -> np.float32:
    return average + rate * (value + _TINY - average)


@kernel
def _add_views(
    residuals: Singles,
    present: Flags,
    rhythm: Singles,
    trust: Singles,
    last: Singles,
    trend: Singles,
    is_back: Flags,
) -> None:
    count, width = present.shape
    for row in range(count):
        for feature in range(width):
            level, before = residuals[row, View.LEVEL.value, feature], last[feature]
            last[feature] = held = level if present[row, feature] else before
            residuals[row, View.STEP.value, feature] = held - before
        for feature in range(width):
            forecast = trust[0, feature] * trend[feature] + trust[1, feature] * rhythm[row, feature]
            residuals[row, View.FORECAST.value, feature] = last[feature] - forecast
        for feature in range(width):
            unseasonal, recent = last[feature] - rhythm[row, feature], trend[feature]
            residuals[row, View.CHANGE.value, feature] = unseasonal - recent
            trend[feature] = follow(recent, unseasonal, TREND_RATE)
            is_back[row, feature] = abs(recent) > max(_AWAY, abs(unseasonal + unseasonal))


@kernel
def _rebase(deviations: Singles, ratio: Floats, shift: Floats) -> None:
    for feature in range(len(deviations)):
        deviations[feature] = min(max(deviations[feature] * ratio[feature] + shift[feature], -100.0), 100.0)


@kernel
def _settle(breaks: Flags, unsettled: np.ndarray) -> None:
    """Flag the rows after each break too."""
    for row in range(len(breaks)):
        for feature in range(len(unsettled)):
            left = _SETTLING_ROWS if breaks[row, feature] else unsettled[feature]
            breaks[row, feature], unsettled[feature] = left > 0, max(left - 1, 0)


@kernel
def _count_rests(
    readings: Floats,
    present: Flags,
    after: Floats,
    last: Floats,
    rests: np.ndarray,
    longest: np.ndarray,
    stuck: Flags,
) -> None:
    for row in range(len(readings)):
        for feature in range(len(last)):
            reading, before, is_read = readings[row, feature], last[feature], present[row, feature]
            last[feature] = held = reading if is_read else before
            rests[feature] = min(rests[feature] + is_read, _MOST_ROWS) * (held == before)
        for feature in range(len(last)):
            longest[feature] = max(longest[feature], rests[feature])
            stuck[row, feature] = rests[feature] > after[feature]


@kernel
def _smooth_errors(
    errors: Singles,
    present: Flags,
    last: Singles,
    counted: Singles,
    absence: np.ndarray,
    average: Singles,
    smoothed: Singles,
) -> None:
    count, width = present.shape
    for row in range(count):
        before = total = np.float32(0)
        for feature in range(width):
            before += last[MEAN, feature]
            total += errors[row, MEAN, feature] if present[row, feature] else last[MEAN, feature]
        share = FIRST_SHARE + (_ONE - FIRST_SHARE) * (before / total if before < total else _ONE)
        for feature in range(width):
            absence[feature] = min(absence[feature] + 1, _MOST_ROWS) * (not present[row, feature])
        for kind in range(2):
            rate, typical = SMOOTHING[kind], TYPICAL[kind, 0]
            for feature in range(width):
                error, held, is_read = (
                    errors[row, kind, feature],
                    counted[kind, feature],
                    not absence[feature],
                )
                last[kind, feature] = error if is_read else last[kind, feature]
                counted[kind, feature] = share * error if is_read else held
            for feature in range(width):
                held, recent = counted[kind, feature], average[kind, feature]
                recent = follow(recent, typical if absence[feature] > _HELD_ROWS else held, rate)
                smoothed[row, kind, feature] = average[kind, feature] = recent
