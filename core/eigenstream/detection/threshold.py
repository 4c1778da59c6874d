"""Turns the features' errors into one score, on which 1 is the alert threshold."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.errors import MEAN, WORST
from eigenstream.detection.part import Part, Singles

_BINS = 128
_LOWEST, _HIGHEST = 1e-3, 10.0
_EDGES = np.geomspace(_LOWEST, _HIGHEST, _BINS + 1)
_SHARE_OF_HIGHEST = 0.36
_MOST_DILUTION = 48  # features; a few broken ones count among any number of sound ones
_CLEAR_ERROR = np.float32(0.5)
QUANTILES = (0.5, 0.9)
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
        highest = errors.max(axis=2)
        broad = errors[:, MEAN].sum(axis=1) / errors.shape[2]
        if errors.shape[2] > _MOST_DILUTION:
            clear = np.maximum(errors[:, MEAN] - _CLEAR_ERROR, 0)
            broad = np.maximum(broad, clear.sum(axis=1) / _MOST_DILUTION)
        # Correlated features often stray a little all at once, so one of them must be clearly off.
        return np.array([np.minimum(broad, _SHARE_OF_HIGHEST * highest[:, MEAN]), highest[:, WORST]])

    def score(self, measures: Singles, sensitivity: float) -> Floats:
        """One feature alone is weak evidence: it counts for little under its limit, and grows slowly past it."""
        if self._limits is None:
            self._limits = self._find_limits()[:, None]
        broad, narrow = measures / (self._limits / sensitivity)
        scores: Floats = np.maximum(broad, np.minimum(narrow**3, np.cbrt(narrow)))
        return scores

    def learn(self, measures: Singles, decay: float) -> None:
        bins = _EDGES[1:-1].searchsorted(measures)
        added = [np.bincount(row, minlength=_BINS) for row in bins]
        self.counts, self._limits = (decay * self.counts + added).astype(np.float32), None

    def _find_limits(self) -> Floats:
        totals = self.counts.cumsum(axis=1)
        usual, high = np.array(
            [np.interp(np.multiply(QUANTILES, row[-1]), row, _EDGES[1:]) for row in totals]
        ).T
        if not totals[0, -1]:
            usual = high = np.zeros(2)
        limits: Floats = np.clip(usual + MARGIN * (high - usual), LEAST, MOST)
        return limits
