"""Simulated readings for tests of the service."""

import numpy as np

FEATURES = ["flow", "pressure", "current", "temperature", "vibration", "speed"]


def healthy(rows, seed=0):
    """Six sensors that follow two hidden quantities."""
    mixing = np.random.default_rng(99).uniform(0.5, 1.5, (2, 6)) * [[1, 1, 1, 1, 1, 1], [1, -1, 1, -1, 1, -1]]
    random = np.random.default_rng(seed)
    return 20 + random.normal(size=(rows, 2)) @ mixing + 0.05 * random.normal(size=(rows, 6))


def with_fault(rows, start, end, feature="temperature", seed=0):
    values = healthy(rows, seed)
    values[start:end, FEATURES.index(feature)] += 8
    return values


def column(values):
    """A reply's column, with NaN for null."""
    return np.array(values, dtype=float)
