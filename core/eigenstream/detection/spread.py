"""The views of a row, and how far off each of them usually is."""

from enum import IntEnum

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.part import Part


class View(IntEnum):
    """Each view is a reading less one reconstruction of it."""

    LEVEL = 0  # the mean
    PCA = 1  # the other readings, through the components
    AUTOENCODER = 2  # the other readings, through the network
    STEP = 3  # the reading before
    CHANGE = 4  # the recent trend, with the daily rhythm taken out
    DAILY = 5  # the same time on earlier days


VIEWS = len(View)
ROW_VIEWS = 3
"""The first views need nothing but the row."""
STANDARDISED = slice(View.PCA, View.STEP)
"""These are in standard deviations, and the others in the features' own units."""


class Spread(Part):
    """The running mean and variance of each view of each feature, and each feature's weight of readings."""

    def __init__(self, width: int) -> None:
        self.weight = np.zeros(width)
        self.mean = np.zeros((VIEWS, width))
        self.variance = np.zeros((VIEWS, width))

    def merge(self, weight: Floats, mean: Floats, variance: Floats, decay: float) -> None:
        self.weight = decay * self.weight + weight
        share, step = weight / np.maximum(self.weight, 1e-9), mean - self.mean
        self.mean = self.mean + share * step
        self.variance = (1 - share) * (self.variance + share * step**2) + share * variance
