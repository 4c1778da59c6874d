"""Small array helpers that the models share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigenstream.batch import Floats

Indices = NDArray[np.intp]


def shaped(saved: Any, *shape: int, dtype: type = np.float64) -> NDArray[Any]:
    """A saved array, checked against the shape that it should have. -1 stands for any length."""
    if not isinstance(saved, np.ndarray) or saved.dtype != dtype:
        raise TypeError(f"expected an array of {dtype.__name__}")
    if any(wanted not in (-1, found) for wanted, found in zip(shape, saved.shape, strict=True)):
        raise ValueError(f"expected an array of shape {shape}, got {saved.shape}")
    return saved


def take_features(values: NDArray[Any], source: Indices, fill: ArrayLike = 0.0) -> NDArray[Any]:
    """Rearrange the last axis: entry i comes from `source[i]`, or from `fill` where that is -1."""
    return np.ascontiguousarray(np.where(source >= 0, values[..., source], fill), dtype=values.dtype)


def squared_distances(points: Floats, others: Floats) -> Floats:
    """Between each of the points and each of the others. Both should be centred near zero."""
    distances = points @ (-2 * others.T)
    distances += np.square(points).sum(axis=1)[:, None]
    distances += np.square(others).sum(axis=1)
    return np.maximum(distances, 0.0, out=distances)


def in_pieces(function: Callable[[Floats], Floats], items: Floats, cells_each: int) -> Floats:
    """`function(items)`, a piece at a time, so that working memory does not grow with the input."""
    size = max(2**18 // cells_each, 1)
    return np.concatenate(
        [function(items[start : start + size]) for start in range(0, len(items) or 1, size)]
    )


def fill_missing(rows: Floats, known: Floats) -> Floats:
    """The rows, with each NaN replaced by its feature's mean in `known`, or 0 if it has none."""
    counts = np.maximum((~np.isnan(known)).sum(axis=0), 1)
    return np.where(np.isnan(rows), np.nansum(known / counts, axis=0), rows)
