"""Turns the features' errors into one score, on which 1 is the alert threshold."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.errors import MEAN, WORST
from eigenstream.detection.part import Part, Singles

_BINS = 128
_LOWEST, _HIGHEST = 1e-3, 10.0
_EDGES = np.geomspace(_LOWEST, _HIGHEST, _BINS + 1)
QUANTILES = (0.5, 0.9)
MARGIN = np.array([1.5, 8.0])
LEAST = np.array([0.22, 1.2])


class Threshold(Part):
    """Watches the mean error of all features and the error of the worst one, each against its own past."""

    not_by_feature = ("counts",)

    def __init__(self, width: int = 0) -> None:
        self.counts = np.zeros((2, _BINS), np.float32)
        self._limits: Floats | None = None

    @staticmethod
    def measure(errors: Singles) -> Singles:
        return np.array([errors[:, MEAN].sum(axis=1) / errors.shape[2], errors[:, WORST].max(axis=1)])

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
        limits: Floats = np.maximum(usual + MARGIN * (high - usual), LEAST)
        return limits
