"""Predicts each feature from its own trend and daily rhythm, trusting each as far as it has earned."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.history import TREND_RATE, follow
from eigenstream.detection.kernel import kernel
from eigenstream.detection.part import Flags, Part, Singles

_RIDGE = 1e-3


class Forecast(Part):
    """A least-squares fit for each feature: deviation = a * trend + b * rhythm."""

    def __init__(self, width: int) -> None:
        self.products = np.zeros((5, width))

    def learn(self, rows: Singles, rhythm: Singles, healthy: Flags, trend: Singles, decay: float) -> None:
        """Takes the trend before the first row."""
        sums = np.zeros(self.products.shape, np.float32)
        _add_products(rows, rhythm, healthy, trend.copy(), sums)
        self.products = decay * self.products + sums

    def coefficients(self) -> Singles:
        solved = np.empty((2, self.products.shape[1]), np.float32)
        _solve(self.products, solved)
        return solved


@kernel
def _add_products(rows: Singles, rhythm: Singles, healthy: Flags, trend: Singles, sums: Singles) -> None:
    for row in range(len(rows)):
        if healthy[row]:
            for feature in range(len(trend)):
                recent, usual, deviation = trend[feature], rhythm[row, feature], rows[row, feature]
                sums[0, feature] += recent * recent
                sums[1, feature] += recent * usual
                sums[2, feature] += usual * usual
                sums[3, feature] += recent * deviation
                sums[4, feature] += usual * deviation
        for feature in range(len(trend)):
            trend[feature] = follow(trend[feature], rows[row, feature] - rhythm[row, feature], TREND_RATE)


@kernel
def _solve(products: Floats, solved: Singles) -> None:
    for feature in range(products.shape[1]):
        trends, shared, rhythms = products[0, feature], products[1, feature], products[2, feature]
        ridge = _RIDGE * (trends + rhythms) + 1.0
        trends, rhythms = trends + ridge, rhythms + ridge
        by_trend = products[3, feature] + 1.0  # until there is evidence, follow the trend
        by_rhythm, determinant = products[4, feature], trends * rhythms - shared**2
        solved[0, feature] = np.fmin(
            np.fmax((rhythms * by_trend - shared * by_rhythm) / determinant, 0.0), 1.0
        )
        solved[1, feature] = np.fmin(
            np.fmax((trends * by_rhythm - shared * by_trend) / determinant, 0.0), 1.0
        )
