"""Small array helpers that the models share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
