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
    FORECAST = 5  # trend and rhythm, each as far as it helps to predict


VIEWS = len(View)
ROW_VIEWS = 3
"""The first views need nothing but the row."""
STANDARDISED = slice(View.PCA, View.STEP)
"""The spreads of these are kept in standard deviations, and the others' in the features' own units."""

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

    def gain(self, least: Floats, scale: Floats, stiffness: Floats) -> Floats:
        """One over each standard deviation, which is at least `least` and widened where evidence is thin."""
        units = view_units(scale) / scale
        variance = self.variance + np.square(least * units)
        # A feature that wanders in small steps has shown little of its range, however many rows it has sent.
        noise = (variance[View.STEP] / 2) * np.square(units)
        noise[View.PCA] *= stiffness
        noise[ROW_VIEWS:] = np.inf
        independent = self.weight * np.minimum(noise / variance, 1.0)
        doubt = np.minimum(1 + DOUBT_READINGS / np.maximum(independent, 1.0), MOST_DOUBT)
        gain: Floats = 1 / (doubt * np.sqrt(variance))
        return gain

    def merge(self, weight: Floats, step: Floats, variance: Floats, decay: Floats) -> None:
        """Take in readings whose mean is `step` away. The means follow faster, and so follow slow drift."""
        self.weight = decay * self.weight + weight
        share = weight / np.maximum(self.weight, 1e-9)
        self.mean = self.mean + np.maximum(share, weight / (weight + DRIFT_ROWS)) * step
        self.variance = (1 - share) * (self.variance + share * step**2) + share * variance
