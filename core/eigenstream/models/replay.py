"""A bounded random sample of the rows seen so far."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Floats


def resample(
    kept: NDArray[Any],
    rows: NDArray[Any],
    weights: Floats | None,
    *,
    capacity: int,
    total_weight: float,
    random: np.random.Generator,
) -> NDArray[Any]:
    """The sample after one more block (reservoir sampling). `kept` is left as it is.

    A row's chance of a place is its share of `total_weight`, which includes the block. If older rows' weights
    decay, the sample forgets at the same rate.
    """
    chances = np.full(len(rows), capacity / total_weight) * (1.0 if weights is None else weights)
    entering = random.permutation(np.flatnonzero(random.random(len(rows)) < chances))[:capacity]
    if not len(kept) and not len(entering):
        entering = np.array([0 if weights is None else weights.argmax()])
    kept = kept[:capacity]
    free = capacity - len(kept)
    sample = np.concatenate([kept, rows[entering[:free]]], dtype=kept.dtype)
    if len(replacing := entering[free:]):
        sample[random.permutation(len(kept))[: len(replacing)]] = rows[replacing]
    return sample


def sample_capacity(buffer_size: int, half_life: float | None) -> int:
    """A sample larger than the weight that a half-life leaves would forget too slowly."""
    return buffer_size if half_life is None else int(min(buffer_size, half_life / math.log(2) + 2))
