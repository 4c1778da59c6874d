"""Arithmetic whose bits do not depend on how rows were batched.

Scores steer learning, and learning amplifies rounding, so every stage computes each row in one fixed way.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

TILE = 16
Array = NDArray[Any]


def tiled(function: Callable[[Array], Array], rows: Array, position: int) -> Array:
    """Apply a function that multiplies matrices, to rows of which the first is the stream's `position`th.

    A product rounds differently for each shape, so every row takes a fixed place in a tile of a fixed size.
    """
    start, (count, width) = position % TILE, rows.shape
    if start or count % TILE:
        padded = np.zeros((-(-(start + count) // TILE) * TILE, width), rows.dtype)
        padded[start : start + count] = rows
        rows = padded
    return function(rows.reshape(-1, TILE, width)).reshape(len(rows), -1)[start : start + count]


def windowed(function: Callable[[Array], Array], series: Array, count: int, position: int) -> Array:
    """The same for the last `count` rows of a series, and a function that also reads the rows before them."""
    start, lead = position % TILE, len(series) - count
    padded = np.pad(series, ((start, -(start + count) % TILE), (0, 0)))
    tiles = [function(padded[at : at + lead + TILE])[lead:] for at in range(0, start + count, TILE)]
    return np.concatenate(tiles)[start : start + count]


def latest(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each cell, the count of rows up to the latest flagged one at or above it, or 0 if there is none."""
    return np.maximum.accumulate((flags.T * np.arange(1, len(flags) + 1)).T, axis=0)


def hold(rows: Array, present: NDArray[np.bool_] | None, last: Array) -> Array:
    """`last` and then the rows, with each absent cell holding the one before it. None means all present."""
    held = np.concatenate([last[None], rows])
    if present is not None:
        held[1:] = np.take_along_axis(held, latest(present), axis=0)
    return held
