"""The dense autoencoder's layout and forward pass, for NumPy arrays and torch tensors alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Array = Any
"""A NumPy array or a torch tensor. Functions that take one also take its library, as `xp`."""


@dataclass(frozen=True, slots=True)
class Layer:
    """`activation(x @ weights + bias)`, with weights input by output."""

    weights: Array
    bias: Array
    activation: str


def activate(x: Array, activation: str, xp: ModuleType) -> Array:
    match activation:
        case "tanh":
            return xp.tanh(x)
        case "relu":
            return x * (x > 0)
        case "sigmoid":
            return 0.5 + 0.5 * xp.tanh(0.5 * x)  # cannot overflow
    return x


def forward(layers: Sequence[Layer], x: Array, xp: ModuleType = np) -> Array:
    for layer in layers:
        if xp is np:
            x = x @ layer.weights
            x += layer.bias
        else:  # one node for autograd, not two
            x = xp.addmm(layer.bias, x, layer.weights)
        x = activate(x, layer.activation, xp)
    return x


def dense_shapes(widths: Sequence[int]) -> list[tuple[int, ...]]:
    """The shapes of each layer's weights and bias, in turn."""
    return [shape for inputs, outputs in pairwise(widths) for shape in ((inputs, outputs), (outputs,))]


def initial_parameters(shapes: Sequence[tuple[int, ...]], random: np.random.Generator) -> Singles:
    """Glorot's uniform weights and zero biases, end to end."""
    limits = [(6 / sum(shape)) ** 0.5 if len(shape) > 1 else 0.0 for shape in shapes]
    return join([random.uniform(-limit, limit, shape) for shape, limit in zip(shapes, limits, strict=True)])


def join(arrays: Sequence[NDArray[Any]]) -> Singles:
    return np.concatenate([array.ravel() for array in arrays], dtype=np.float32)


def split(flat: Singles, shapes: Sequence[tuple[int, ...]]) -> list[Singles]:
    """Views of a flat vector, one of each shape."""
    arrays, start = [], 0
    for shape in shapes:
        end = start + math.prod(shape)
        arrays.append(flat[start:end].reshape(shape))
        start = end
    return arrays
