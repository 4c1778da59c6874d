"""Turns the features' errors into one score, on which 1 is the alert threshold."""

import math

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.errors import MEAN, WORST
from eigenstream.detection.kernel import kernel
from eigenstream.detection.part import Part, Singles

_BINS = 128
_LOWEST, _HIGHEST = 1e-3, 10.0
_EDGES = np.geomspace(_LOWEST, _HIGHEST, _BINS + 1)
_SHARE_OF_HIGHEST = 0.36
_MOST_DILUTION = 48  # features; a few broken ones count among any number of sound ones
_CLEAR_ERROR = np.float32(0.5)
_USUAL, _HIGH = 0.5, 0.9  # quantiles
MARGIN = np.array([1.5, 9.0])
LEAST = np.array([0.155, 1.3])
MOST = np.array([np.inf, 4.0])  # a feature that is as far off as can be measured must get past its limit


class Threshold(Part):
    """Watches the mean error of all features and the error of the worst one, each against its own past."""

    not_by_feature = ("counts",)

    def __init__(self, width: int = 0) -> None:
        self.counts = np.zeros((2, _BINS), np.float32)
        self._limits: Floats | None = None

    @staticmethod
    def measure(errors: Singles) -> Singles:
        """For each row, its two measures."""
        measures = np.empty((len(errors), 2), np.float32)
        _measure(np.ascontiguousarray(errors, np.float32), measures)
        return measures

    def score(self, measures: Singles, sensitivity: float) -> Floats:
        if self._limits is None:
            self._limits = np.empty(2)
            _find_limits(self.counts, self._limits)
        scores = np.empty(len(measures))
        _score(measures, self._limits, sensitivity, scores)
        return scores

    def learn(self, measures: Singles, decay: float) -> None:
        added = np.zeros_like(self.counts)
        _count(measures, added)
        self.counts, self._limits = decay * self.counts + added, None


@kernel
def _find_limits(counts: Singles, limits: Floats) -> None:
    for kind in range(2):
        whole = total = usual = high = 0.0
        for place in range(_BINS):
            whole += counts[kind, place]
        for place in range(_BINS):
            before, total = total, total + counts[kind, place]
            low, top = _EDGES[max(place, 1)], _EDGES[place + 1]
            if before <= _USUAL * whole < total:
                usual = low + (top - low) * (_USUAL * whole - before) / (total - before)
            if before <= _HIGH * whole < total:
                high = low + (top - low) * (_HIGH * whole - before) / (total - before)
        limits[kind] = min(max(usual + MARGIN[kind] * (high - usual), LEAST[kind]), MOST[kind])


@kernel
def _measure(errors: Singles, measures: Singles) -> None:
    count, _, width = errors.shape
    for row in range(count):
        total = clear = highest = worst = np.float32(0)
        for feature in range(width):
            error = errors[row, MEAN, feature]
            total += error
            clear += max(error - _CLEAR_ERROR, np.float32(0))
            highest, worst = max(highest, error), max(worst, errors[row, WORST, feature])
        # Correlated features often stray a little all at once, so one of them must be clearly off.
        measures[row, MEAN] = min(max(total / width, clear / _MOST_DILUTION), _SHARE_OF_HIGHEST * highest)
        measures[row, WORST] = worst


@kernel
def _score(measures: Singles, limits: Floats, sensitivity: float, scores: Floats) -> None:
    """One feature alone is weak evidence: it counts for little under its limit, and grows slowly past it."""
    broad_limit, narrow_limit = limits[MEAN] / sensitivity, limits[WORST] / sensitivity
    for row in range(len(measures)):
        narrow = measures[row, WORST] / narrow_limit
        scores[row] = max(measures[row, MEAN] / broad_limit, narrow**3 if narrow < 1 else narrow ** (1 / 3))


@kernel
def _count(measures: Singles, counts: Singles) -> None:
    for row in range(len(measures)):
        for kind in range(2):
            place = math.log(measures[row, kind] / _LOWEST) * (_BINS / math.log(_HIGHEST / _LOWEST))
            counts[kind, int(min(place, _BINS - 1)) if place > 0 else 0] += 1
