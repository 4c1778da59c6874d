"""Simulated streams in which nothing breaks: a row a minute, from four shared factors and sensor noise."""

import numpy as np
from scipy.signal import lfilter

from benchmarks.series import START
from eigenstream.batch import Batch

KINDS = ("gaussian", "heavy-tailed", "autocorrelated", "daily cycle")
FACTORS = 4
ROWS_A_DAY = 1440


def simulate(kind: str, rows: int = 100_000, features: int = 20, seed: int = 0) -> Batch:
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    loadings = rng.normal(size=(FACTORS, features))
    shape = rows, FACTORS + features
    draws = rng.standard_t(4, shape) if kind == "heavy-tailed" else rng.normal(size=shape)
    if kind == "autocorrelated":
        draws = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], draws, axis=0)
    factors, noise = draws[:, :FACTORS], draws[:, FACTORS:]
    if kind == "daily cycle":
        days = np.arange(rows)[:, None] / ROWS_A_DAY
        factors = 0.5 * factors + 2 * np.sin(2 * np.pi * (days + rng.random(FACTORS)))
    units = 10 ** rng.uniform(-2, 3, features)
    values = (factors @ loadings + 0.3 * noise + 20) * units
    return Batch(tuple(f"f{n}" for n in range(features)), values, START + 60.0 * np.arange(rows))
