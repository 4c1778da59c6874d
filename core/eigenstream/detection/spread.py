"""The views of a row, and how far off each of them usually is."""

import math
from enum import IntEnum

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.kernel import kernel
from eigenstream.detection.part import Part, Singles


class View(IntEnum):
    """Each view is a reading less one reconstruction of it."""

    LEVEL = 0  # the mean
    PCA = 1  # the other readings, through the components
    AUTOENCODER = 2  # the other readings, through the network
    STEP = 3  # the reading before
    CHANGE = 4  # the recent trend, with the daily rhythm taken out
    FORECAST = 5  # trend and rhythm, each as far as it helps to predict


VIEWS = len(View)
ROW_VIEWS = 3
"""The first views need nothing but the row."""
STANDARDISED = slice(View.PCA, View.STEP)
"""The spreads of these are kept in standard deviations, and the others' in the features' own units."""

MOST = 1e4  # of any figure in standard deviations, so that no sum of squares overflows
_LARGEST = 1e110  # of a least spread, which may be far beyond a scale that is out of date
DRIFT_ROWS = 1500
DOUBT_READINGS = 8.0  # with so few independent readings, a spread is taken to be twice as wide
MOST_DOUBT = 2.0


def view_units(scale: Floats) -> Floats:
    """What one standard deviation of each feature is, in the units in which each view's spread is kept."""
    units = np.tile(scale, (VIEWS, 1))
    units[STANDARDISED] = 1.0
    return units


class Spread(Part):
    """The running mean and variance of each view of each feature, and the weight of readings behind them."""

    def __init__(self, width: int) -> None:
        self.weight = np.zeros((VIEWS, width))
        self.mean = np.zeros((VIEWS, width))
        self.variance = np.zeros((VIEWS, width))

    def gains(self, least: Floats, scale: Floats, stiffness: Singles) -> tuple[Floats, Singles, Singles]:
        """One over each standard deviation, which is at least `least` and widened where evidence is thin.

        Also the means and the gains for standardised rows, with the views end to end.
        """
        gain, standardised = np.empty_like(self.mean), np.empty((2, self.mean.size), np.float32)
        _gains(self.weight, self.mean, self.variance, least, scale, stiffness, gain, standardised)
        return gain, standardised[0], standardised[1]

    def merge(self, counts: np.ndarray, sums: Singles, gain: Floats, decays: Floats) -> None:
        """Take in the sums of so many spreads, and of their squares. Each view has a decay of its own."""
        self.weight, self.mean, self.variance = self.weight.copy(), self.mean.copy(), self.variance.copy()
        _merge(self.weight, self.mean, self.variance, counts, sums, gain, decays)


@kernel
def _gains(
    weight: Floats,
    mean: Floats,
    variance: Floats,
    least: Floats,
    scale: Floats,
    stiffness: Singles,
    gain: Floats,
    standardised: Singles,
) -> None:
    for view in range(VIEWS):
        for feature in range(len(scale)):
            unit = 1.0 if View.PCA.value <= view < ROW_VIEWS else scale[feature]
            per_unit = unit / scale[feature]
            floor = min(least[feature] * per_unit, _LARGEST) ** 2
            square, independent = variance[view, feature] + floor, weight[view, feature]
            if view < ROW_VIEWS:
                # A feature that wanders in small steps has shown little of its range, however many rows it has sent.
                noise = (variance[View.STEP.value, feature] * per_unit**2 + floor) / 2
                noise *= stiffness[feature] if view == View.PCA.value else 1.0
                independent *= min(noise / square, 1.0)
            doubt = min(1 + DOUBT_READINGS / max(independent, 1.0), MOST_DOUBT)
            gain[view, feature] = 1 / (doubt * math.sqrt(square))
            cell = view * len(scale) + feature
            standardised[0, cell] = min(max(mean[view, feature] / unit, -MOST), MOST)
            standardised[1, cell] = min(gain[view, feature] * unit, MOST)


@kernel
def _merge(
    weight: Floats,
    mean: Floats,
    variance: Floats,
    counts: np.ndarray,
    sums: Singles,
    gain: Floats,
    decays: Floats,
) -> None:
    """The means follow faster than the variances, and so follow slow drift."""
    for view in range(VIEWS):
        for feature in range(len(counts)):
            count, unit = counts[feature], 1 / gain[view, feature]
            step, square = sums[0, view, feature] / max(count, 1), sums[1, view, feature] / max(count, 1)
            scatter, step = max(square - step**2, 0.0) * unit**2, step * unit
            weight[view, feature] = decays[view] * weight[view, feature] + count
            share = count / max(weight[view, feature], 1e-9)
            mean[view, feature] += max(share, count / (count + DRIFT_ROWS)) * step
            variance[view, feature] = (1 - share) * (
                variance[view, feature] + share * step**2
            ) + share * scatter
