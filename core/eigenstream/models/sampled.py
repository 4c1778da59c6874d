"""Reducers that keep a random sample of the stream and refit to it as it changes."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from sklearn.cluster import kmeans_plusplus

from eigenstream.batch import Floats
from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices, shaped
from eigenstream.models.mapping import MappedReducer, Mapping
from eigenstream.models.moments import Moments, age_weights
from eigenstream.models.replay import resample, sample_capacity


class SampledReducer(MappedReducer):
    """Refits whenever `refit_share` of the weight is new, so the cost per row falls as the stream goes on."""

    refit_share: ClassVar[float] = 1 / 8

    n_components: int
    buffer_size: int
    standardize: bool
    random_state: int

    @abstractmethod
    def _refit(
        self, sample: Floats, previous: Floats | None, random: np.random.Generator
    ) -> tuple[Mapping, Mapping]:
        """An encoder and a decoder for centred, scaled rows, giving codes as like `previous` as it can."""

    def _start(self, n_features: int) -> None:
        self._moments = Moments.empty(n_features)
        self._sample = np.empty((0, n_features))
        self._fresh_weight = 0.0

    def _learn(self, rows: Floats, weights: Floats | None) -> None:
        random = np.random.default_rng([self.random_state, self.n_samples_seen_])
        weights, decay = age_weights(weights, len(rows), self.half_life)
        moments = self._moments.merge(rows, weights, decay)[0]
        capacity = sample_capacity(self.buffer_size, self.half_life)
        sample = resample(
            self._sample, rows, weights, capacity=capacity, total_weight=moments.weight, random=random
        )
        fresh_weight = moments.weight - decay * (self._moments.weight - self._fresh_weight)
        if fresh_weight >= self.refit_share * moments.weight:
            self._refit_scaled(sample, moments, random)
            fresh_weight = 0.0
        self._moments, self._sample, self._fresh_weight = moments, sample, fresh_weight

    def _refit_scaled(self, sample: Floats, moments: Moments, random: np.random.Generator) -> None:
        mean, scale = moments.mean, moments.scale if self.standardize else np.ones(self.n_features_in_)
        previous = np.nan_to_num(self.encode(sample)).clip(-1e50, 1e50) if self.is_fitted else None
        encoder, decoder = self._refit((sample - mean) / scale, previous, random)
        self._adopt(encoder.after_scaling(mean, scale), decoder.then_unscaling(mean, scale))

    def _save_learning(self) -> State:
        return {
            "moments": self._moments.get_state(),
            "sample": self._sample,
            "fresh_weight": self._fresh_weight,
        }

    def _load_learning(self, state: State) -> None:
        self._moments = Moments.from_state(state["moments"], self.n_features_in_)
        self._sample = shaped(state["sample"], -1, self.n_features_in_)
        self._fresh_weight = float(state["fresh_weight"])


def choose_landmarks(sample: Floats, count: int, random: np.random.Generator) -> Indices:
    """The positions of up to `count` rows that are spread over the sample."""
    seed = int(random.integers(2**32))
    return np.unique(kmeans_plusplus(sample, min(count, len(sample)), n_local_trials=1, random_state=seed)[1])
