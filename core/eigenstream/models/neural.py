"""What the autoencoders share: scaling, the replay buffer and the training schedule."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from types import ModuleType

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.formats.state import State
from eigenstream.models.arrays import shaped
from eigenstream.models.base import Reducer
from eigenstream.models.moments import Moments, age_weights
from eigenstream.models.network import Array, Singles, initial_parameters
from eigenstream.models.replay import resample, sample_capacity
from eigenstream.models.training import Adam, descend

_ROWS_PER_STEP = 16
_STEPS_DRAWN_AT_ONCE = 8
_LARGEST_INPUT = 1e12  # its square, summed over a layer, still fits a float32


class NeuralReducer(Reducer):
    """A network that torch trains on samples, half from the newest block and half from a replay buffer.

    A sample is a scaled row, or a window of them.
    """

    learning_rate: float
    batch_size: int
    steps: int | None
    fit_steps: int
    buffer_size: int
    standardize: bool
    random_state: int

    @property
    @abstractmethod
    def _shapes(self) -> list[tuple[int, ...]]:
        """Of the network's parameters."""

    @abstractmethod
    def _loss(
        self, parameters: list[Array], batch: Singles, random: np.random.Generator, torch: ModuleType
    ) -> Array: ...

    @property
    def _sample_shape(self) -> tuple[int, ...]:
        return (self.n_features_in_,)

    def _samples(self, rows: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
        return rows, weights

    def _scaling(self, moments: Moments) -> tuple[Floats, Floats]:
        if self.standardize:
            return moments.mean, moments.scale
        return np.zeros(self.n_features_in_), np.ones(self.n_features_in_)

    @property
    def mean_(self) -> Floats:
        """The network sees `(X - mean_) / scale_`."""
        return self._scaling(self._moments)[0]

    @property
    def scale_(self) -> Floats:
        return self._scaling(self._moments)[1]

    def _scaled(self, rows: Floats) -> Floats:
        if not self.standardize:
            return rows
        mean, scale = self._scaling(self._moments)
        return (rows - mean) / scale

    def _unscaled(self, rows: Floats) -> Floats:
        if not self.standardize:
            return rows
        mean, scale = self._scaling(self._moments)
        return rows * scale + mean

    def _start(self, n_features: int) -> None:
        self._moments = Moments.empty(n_features)
        self._buffer: Singles = np.empty((0, *self._sample_shape), np.float32)
        self._adam = Adam.start(initial_parameters(self._shapes, np.random.default_rng(self.random_state)))

    def _learn(self, rows: Floats, weights: Floats | None) -> None:
        random = np.random.default_rng([self.random_state, 1, self.n_samples_seen_])
        aged, decay = age_weights(weights, len(rows), self.half_life)
        if self.standardize:
            moments = self._moments.merge(rows, aged, decay)[0]
        else:  # only the total weight is needed
            added = float(len(rows) if aged is None else aged.sum())
            moments = self._moments._replace(weight=decay * self._moments.weight + added)
        samples, weights = self._prepare(rows, aged, moments)
        buffer, adam = self._rescaled_buffer(moments), self._adam
        if len(samples):
            steps = math.ceil(len(rows) / _ROWS_PER_STEP) if self.steps is None else self.steps
            adam = self._train(samples, weights, buffer, [self.learning_rate] * steps, random)
            buffer = resample(
                buffer,
                samples,
                weights,
                capacity=sample_capacity(self.buffer_size, self.half_life),
                total_weight=moments.weight,
                random=random,
            )
        self._moments, self._buffer, self._adam = moments, buffer, adam

    def _converge(self, rows: Floats, weights: Floats | None) -> None:
        samples, weights = self._prepare(rows, weights, self._moments)
        if len(samples):
            rates = self.learning_rate * (1 + np.cos(np.linspace(0, np.pi, self.fit_steps))) / 2
            random = np.random.default_rng([self.random_state, 2])
            self._adam = self._train(samples, weights, samples[:0], rates.tolist(), random)

    def _prepare(
        self, rows: Floats, weights: Floats | None, moments: Moments
    ) -> tuple[Singles, Floats | None]:
        samples, weights = self._samples(rows, weights)
        if weights is not None and not weights.all():
            samples, weights = samples[weights > 0], weights[weights > 0]
        if self.standardize:
            mean, scale = self._scaling(moments)
            samples = (samples - mean) / scale
        if len(samples) and not np.abs(samples).max() < _LARGEST_INPUT:
            raise InputError("A reading is too large to train on, so nothing was learned from this batch.")
        return samples.astype(np.float32), weights

    def _rescaled_buffer(self, moments: Moments) -> Singles:
        """The buffer is kept scaled, since a float32 cannot hold a reading like 1e9 + 1."""
        if not self.standardize or not len(self._buffer):
            return self._buffer
        (old_mean, old_scale), (mean, scale) = self._scaling(self._moments), self._scaling(moments)
        rescaled = self._buffer * (old_scale / scale) + (old_mean - mean) / scale
        return rescaled.clip(-1e6, 1e6).astype(np.float32)

    def _train(
        self,
        samples: Singles,
        weights: Floats | None,
        buffer: Singles,
        rates: list[float],
        random: np.random.Generator,
    ) -> Adam:
        # A block of a few rows takes few places in a minibatch, or the network would chase single rows.
        n_new = min(len(samples), (self.batch_size + 1) // 2) if len(buffer) else self.batch_size
        cumulative = np.arange(1.0, len(samples) + 1) if weights is None else np.cumsum(weights)

        def minibatches() -> Iterator[Singles]:
            for done in range(0, len(rates), _STEPS_DRAWN_AT_ONCE):
                draws = random.random((min(len(rates) - done, _STEPS_DRAWN_AT_ONCE), self.batch_size))
                # Evenly spaced draws cover a small block whole, which makes the gradient far less noisy.
                spaced = (np.arange(n_new) + draws[:, :n_new]) * (cumulative[-1] / n_new)
                new = samples[np.searchsorted(cumulative[:-1], spaced, side="right")]
                old = buffer[(draws[:, n_new:] * len(buffer)).astype(np.intp)]
                yield from np.concatenate([new, old], axis=1)

        def loss(parameters: list[Array], torch: ModuleType) -> Array:
            return self._loss(parameters, next(batches), random, torch)

        batches = minibatches()
        return descend(self._adam, self._shapes, loss, rates) if rates else self._adam

    @property
    def nbytes(self) -> int:
        return self._buffer.nbytes + 3 * self._adam.parameters.nbytes if self.is_fitted else 0

    def _save(self, training: bool) -> State:
        state = {"moments": self._moments.get_state(), "network": self._adam.get_state(training)}
        return state | {"buffer": self._buffer if training else self._buffer[:0]}

    def _load(self, state: State) -> None:
        self._moments = Moments.from_state(state["moments"], self.n_features_in_)
        self._adam = Adam.from_state(state["network"], sum(map(math.prod, self._shapes)))
        self._buffer = shaped(state["buffer"], -1, *self._sample_shape, dtype=np.float32)[: self.buffer_size]
