"""Smooth maps between rows and codes, and the reducers that are a pair of them."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.formats.state import State
from eigenstream.models.arrays import in_pieces, shaped, squared_distances
from eigenstream.models.base import Reducer


class Mapping(NamedTuple):
    """With `z = (x - origin) / scale`: `z @ linear + bias`, plus a Gaussian bump around each centre."""

    origin: Floats
    scale: Floats
    linear: Floats
    bias: Floats
    centres: Floats
    heights: Floats
    gamma: float

    @classmethod
    def affine(cls, origin: Floats, linear: Floats, bias: Floats) -> Self:
        inputs, outputs = linear.shape
        return cls(origin, np.ones(inputs), linear, bias, np.empty((0, inputs)), np.empty((0, outputs)), 0.0)

    @classmethod
    def regress(cls, inputs: Floats, outputs: Floats, centres: Floats) -> Self:
        """The ridge regression of outputs on inputs, with bumps a few centres wide."""
        origin, bias = inputs.mean(axis=0), outputs.mean(axis=0)
        scale = np.full_like(origin, float(np.sqrt(inputs.var(axis=0).sum())) or 1.0)
        inputs, centres = (inputs - origin) / scale, (centres - origin) / scale
        nearby = np.sort(squared_distances(centres, centres), axis=1)[:, min(8, len(centres) - 1)]
        gamma = 1 / max(float(nearby.mean()), 1e-6)
        basis = np.hstack([inputs, gaussian(inputs, centres, gamma)])
        level = basis.mean(axis=0)
        basis -= level
        ridge = np.repeat([1e-6, 1e-2], [len(origin), len(centres)])
        solution = np.linalg.solve(basis.T @ basis + np.diag(ridge), basis.T @ (outputs - bias))
        linear, heights = np.split(solution, [len(origin)])
        return cls(origin, scale, linear, bias - level @ solution, centres, heights, gamma)

    def after_scaling(self, mean: Floats, scale: Floats) -> Self:
        """The same map, taking `x` where this one takes `(x - mean) / scale`."""
        return self._replace(origin=mean + self.origin * scale, scale=self.scale * scale)

    def then_unscaling(self, mean: Floats, scale: Floats) -> Self:
        """The same map, giving `y * scale + mean` where this one gives `y`."""
        return self._replace(
            linear=self.linear * scale, bias=self.bias * scale + mean, heights=self.heights * scale
        )

    def contiguous(self) -> Self:
        """In the memory layout that loading gives, so that it rounds alike before and after."""
        arrays: dict[str, Any] = {
            name: np.ascontiguousarray(getattr(self, name)) for name in self._fields[:-1]
        }
        return self._replace(**arrays)

    def __call__(self, inputs: Floats) -> Floats:
        return in_pieces(self._apply, inputs, len(self.centres) + len(self.origin))

    def _apply(self, inputs: Floats) -> Floats:
        scaled = (inputs - self.origin) / self.scale
        outputs = scaled @ self.linear + self.bias
        if len(self.centres):
            outputs += gaussian(scaled, self.centres, self.gamma) @ self.heights
        return outputs

    @classmethod
    def from_state(cls, state: State, inputs: int, outputs: int) -> Self:
        bumps = len(state["centres"])
        shapes = [(inputs,), (inputs,), (inputs, outputs), (outputs,), (bumps, inputs), (bumps, outputs)]
        for name, shape in zip(cls._fields[:-1], shapes, strict=True):
            shaped(state[name], *shape)
        if state["scale"].min() <= 0 or state["gamma"] < 0:
            raise ValueError("a scale is not positive")
        return cls(**state)


def gaussian(points: Floats, centres: Floats, gamma: float) -> Floats:
    # Capped, because the far tail would be subnormal numbers, which are very slow.
    return np.exp(-np.fmin(gamma * squared_distances(points, centres), 200.0))


class MappedReducer(Reducer):
    """A reducer whose learning yields an encoder and a decoder, which are all that a snapshot needs."""

    _encoder: Mapping
    _decoder: Mapping

    @abstractmethod
    def _save_learning(self) -> State: ...

    @abstractmethod
    def _load_learning(self, state: State) -> None: ...

    def _adopt(self, encoder: Mapping, decoder: Mapping) -> None:
        if not all(np.isfinite(part).all() for part in (*encoder, *decoder)):
            raise InputError("The readings overflowed the model, so nothing was learned from this batch.")
        self._encoder, self._decoder = encoder.contiguous(), decoder.contiguous()

    @property
    def n_components_(self) -> int:
        return len(self._encoder.bias)

    def encode(self, rows: Floats) -> Floats:
        return self._encoder(rows)

    def decode(self, codes: Floats) -> Floats:
        return self._decoder(codes)

    def _save(self, training: bool) -> State:
        state = {"encoder": self._encoder._asdict(), "decoder": self._decoder._asdict()}
        return state | self._save_learning() if training else state

    def _load(self, state: State) -> None:
        code_size = len(state["encoder"]["bias"])
        self._encoder = Mapping.from_state(state["encoder"], self.n_features_in_, code_size)
        self._decoder = Mapping.from_state(state["decoder"], code_size, self.n_features_in_)
        self._start(self.n_features_in_)
        if "moments" in state:
            self._load_learning(state)
