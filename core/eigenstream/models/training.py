"""Gradient descent in torch, which is imported only when a network first learns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import NamedTuple, Self

import numpy as np

from eigenstream.errors import InputError
from eigenstream.formats.state import State
from eigenstream.models.arrays import shaped
from eigenstream.models.network import Array, Singles, join, split

Loss = Callable[[list[Array], ModuleType], Array]
"""Given the parameters as tensors, and torch, draws a minibatch and returns its loss."""

_MOMENTUM, _SMOOTHING = 0.9, 0.99
_LONGEST_GRADIENT = 10.0  # one wild row would otherwise swell Adam's averages and stall learning


class Adam(NamedTuple):
    """A network's parameters, end to end, and the optimiser's averages (Kingma and Ba, 2015).

    torch.optim keeps its state in objects that take longer to save and load than a step takes to run.
    """

    parameters: Singles
    gradient: Singles
    squared_gradient: Singles
    steps: int

    @classmethod
    def start(cls, parameters: Singles) -> Self:
        return cls(parameters, np.zeros_like(parameters), np.zeros_like(parameters), 0)

    def step(self, gradient: Singles, rate: float) -> Adam:
        squared = np.square(gradient)
        if (length := float(squared.sum()) ** 0.5) > _LONGEST_GRADIENT:
            gradient = gradient * (_LONGEST_GRADIENT / length if length < np.inf else np.nan)
            squared = np.square(gradient)
        steps = self.steps + 1
        # The tiny terms keep an idle weight's averages clear of subnormal numbers, which are very slow.
        mean = _MOMENTUM * self.gradient + ((1 - _MOMENTUM) * gradient + 1e-25)
        squared = _SMOOTHING * self.squared_gradient + ((1 - _SMOOTHING) * squared + 1e-18)
        size = rate * (1 - _SMOOTHING**steps) ** 0.5 / (1 - _MOMENTUM**steps)
        return Adam(self.parameters - size * mean / np.sqrt(squared), mean, squared, steps)

    def get_state(self, training: bool) -> State:
        return self._asdict() if training else {"parameters": self.parameters}

    @classmethod
    def from_state(cls, state: State, size: int) -> Self:
        if "steps" not in state:
            return cls.start(shaped(state["parameters"], size, dtype=np.float32))
        first, second, third = (shaped(state[name], size, dtype=np.float32) for name in cls._fields[:3])
        if third.min() < 0 or state["steps"] < 0:
            raise ValueError("the optimiser's state is negative")
        return cls(first, second, third, int(state["steps"]))


def descend(adam: Adam, shapes: Sequence[tuple[int, ...]], loss: Loss, rates: Iterable[float]) -> Adam:
    """Take one step at each rate. Equal inputs give equal bits."""
    with _deterministic_torch() as torch:
        flat = as_tensor(adam.parameters, torch).numpy()
        tensors = [torch.from_numpy(view).requires_grad_() for view in split(flat, shapes)]
        for rate in rates:
            gradients = torch.autograd.grad(loss(tensors, torch), tensors)
            adam = adam.step(join([gradient.numpy() for gradient in gradients]), rate)
            flat[:] = adam.parameters
    if not np.isfinite(adam.parameters).all():
        raise InputError("Training overflowed, so nothing was learned from this batch. Scale the readings.")
    return adam


def as_tensor(array: Singles, torch: ModuleType) -> Array:
    """A copy in torch's own memory, because how a product rounds can depend on how its operands are aligned."""
    return torch.from_numpy(array).clone()


@contextmanager
def _deterministic_torch() -> Iterator[ModuleType]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # even if it says 1, as threadpoolctl lowers that count and not MKL's
    try:
        with torch.enable_grad():
            yield torch
    finally:
        torch.set_num_threads(threads)
