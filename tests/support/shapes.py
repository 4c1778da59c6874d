"""Data of known structure, for the models' tests, benchmarks and pictures."""

import numpy as np
from scipy import signal
from sklearn.datasets import make_circles, make_swiss_roll


def feed(model, rows, batch=100):
    for start in range(0, len(rows), batch):
        model.partial_fit(rows[start : start + batch])
    return model


def low_rank(n_rows, n_features, rank, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(rank, n_features)) * np.linspace(2, 1, rank)[:, None]
    return random.normal(size=(n_rows, rank)) @ mixing + noise * random.normal(size=(n_rows, n_features))


def curved(n_rows, n_features=12, seed=0):
    """Two hidden causes, seen through sines."""
    random = np.random.default_rng(seed)
    mixing, phase = random.normal(size=(2, n_features)), random.uniform(0, 6, n_features)
    return np.sin(random.uniform(-1.5, 1.5, (n_rows, 2)) @ mixing + phase)


def rings(n_rows, seed=0):
    return make_circles(n_rows, factor=0.3, noise=0.05, random_state=seed)


def spiral_sheet(n_rows, seed=0):
    """Rows, and each one's place along the spiral."""
    return make_swiss_roll(n_rows, noise=0.05, random_state=seed)


def sources(n_rows, seed=0):
    time = np.arange(n_rows)
    noise = np.random.default_rng(seed).laplace(size=n_rows)
    return np.column_stack([np.sin(time / 7.3), signal.sawtooth(time / 11.9), noise])


def waves(n_rows, period=16.3, seed=0):
    phase = 2 * np.pi * np.arange(n_rows) / period
    noise = 0.03 * np.random.default_rng(seed).normal(size=(n_rows, 2))
    return np.column_stack([np.sin(phase), np.cos(phase)]) + noise


def parabola():
    """The 81 points to learn, and the 80 midpoints."""
    steps = np.linspace(-2, 2, 161)
    points = np.column_stack([steps, steps**2])
    return points[::2], points[1::2]


def decaying(n_rows, n_features, seed=0):
    """Variance that falls off slowly, as in images, so that no number of components is plainly right."""
    random, rank = np.random.default_rng(seed), min(n_features, 400)
    mixing = random.normal(size=(rank, n_features)) / np.arange(1, rank + 1)[:, None] ** 0.6
    return random.normal(size=(n_rows, rank)) @ mixing + 0.2 * random.normal(size=(n_rows, n_features))
