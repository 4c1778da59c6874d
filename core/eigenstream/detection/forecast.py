"""Predicts each feature from its own trend and daily rhythm, trusting each as far as it has earned."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.part import Part, Singles

_RIDGE = 1e-3


class Forecast(Part):
    """A least-squares fit for each feature: deviation = a * trend + b * rhythm."""

    def __init__(self, width: int) -> None:
        self.products = np.zeros((5, width))

    def learn(self, rows: Singles, trend: Singles, rhythm: Singles, decay: float) -> None:
        pairs = (trend, trend), (trend, rhythm), (rhythm, rhythm), (trend, rows), (rhythm, rows)
        self.products = decay * self.products + [np.einsum("ij,ij->j", *pair) for pair in pairs]

    def coefficients(self) -> Floats:
        trends, shared, rhythms, by_trend, by_rhythm = self.products
        ridge = _RIDGE * (trends + rhythms) + 1.0
        trends, rhythms = trends + ridge, rhythms + ridge
        by_trend = by_trend + 1.0  # until there is evidence, follow the trend
        solved = np.array([rhythms * by_trend - shared * by_rhythm, trends * by_rhythm - shared * by_trend])
        return np.fmin(np.fmax(solved / (trends * rhythms - shared**2), 0.0), 1.0)
