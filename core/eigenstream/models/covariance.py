"""A running covariance matrix, held whole or as a low-rank sketch."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eigenstream.batch import Floats
from eigenstream.formats.state import State
from eigenstream.models import solvers
from eigenstream.models.arrays import Indices, shaped, take_features
from eigenstream.models.moments import Moments
from eigenstream.models.solvers import Spectrum


@dataclass(slots=True, eq=False)
class Covariance:
    """The scatter of the rows so far, as `matrix_decay * matrix + factor.T @ factor`.

    New deviations join the factor, which costs little however small the batch. When it grows tall, an exact
    covariance folds it into the matrix. A sketch has no matrix, and shrinks it to `rank` rows. Means and
    variances are exact either way. Only `update` changes anything.
    """

    moments: Moments
    factor: Floats
    rank: int | None = None
    power: bool = False
    seed: int = 0
    matrix: Floats | None = None
    matrix_decay: float = 1.0
    shrinks: int = 0

    @classmethod
    def empty(cls, n_features: int, rank: int | None = None, *, power: bool = False, seed: int = 0) -> Self:
        """Exact, or with a `rank` a sketch, which uses power iteration or else a randomized search."""
        return cls(Moments.empty(n_features), np.empty((0, n_features)), rank, power, seed)

    @property
    def weight(self) -> float:
        return self.moments.weight

    @property
    def mean(self) -> Floats:
        return self.moments.mean

    @property
    def variance(self) -> Floats:
        return self.moments.variance

    @property
    def known_rank(self) -> int:
        return min(self.rank or len(self.mean), len(self.mean))

    @property
    def nbytes(self) -> int:
        return self.factor.nbytes + (0 if self.matrix is None else self.matrix.nbytes)

    def update(
        self,
        rows: Floats,
        weights: Floats | None = None,
        decay: float = 1.0,
        scale: Floats | float | None = None,
    ) -> None:
        """Multiply earlier weights by `decay` and add these rows, or raise InputError and change nothing.

        A sketch keeps what matters most in `rows / scale`; by default, in standardised rows.
        """
        self.moments, deviations = self.moments.merge(rows, weights, decay)
        if not len(deviations):
            return
        if decay != 1:
            self.factor, self.matrix_decay = self.factor * decay**0.5, self.matrix_decay * decay
        if self.rank is not None:
            self._sketch(deviations, self.moments.scale if scale is None else scale)
            return
        self.factor = np.concatenate([self.factor, deviations]) if len(self.factor) else deviations
        if len(self.factor) > min(len(self.mean) // 4, 64):
            self._fold()

    def _sketch(self, deviations: Floats, scale: Floats | float) -> None:
        rank, shrink = self.known_rank, solvers.shrink_power if self.power else solvers.shrink_randomized
        piece = max(2 * rank, 256)
        for start in range(0, len(deviations), piece):
            self.factor = np.concatenate([self.factor, deviations[start : start + piece]])
            if len(self.factor) >= 2 * rank:
                self.shrinks += 1
                random = np.random.default_rng([self.seed, self.shrinks])
                self.factor = shrink(self.factor / scale, rank, random) * scale

    def _scatter(self) -> Floats:
        if self.matrix is not None and not len(self.factor):
            return self.matrix_decay * self.matrix
        scatter = self.factor.T @ self.factor
        if self.matrix is not None:
            scatter += self.matrix if self.matrix_decay == 1 else self.matrix_decay * self.matrix
        return scatter

    def _fold(self) -> Floats:
        self.matrix, self.matrix_decay, self.factor = self._scatter(), 1.0, np.empty((0, len(self.mean)))
        return self.matrix

    def whole(self, scale: Floats) -> Floats:
        """The covariance matrix of `rows / scale`. A sketch knows only its diagonal and its leading part."""
        scatter = self._scatter()
        np.fill_diagonal(scatter, self.moments.squares)
        scatter *= 1 / (scale * self.moments.degrees_of_freedom)
        scatter *= 1 / scale[:, None]
        return scatter

    def spectrum(self, scale: Floats, rank: int | None = None, *, any_units: bool = False) -> Spectrum:
        """The leading `rank` directions of `rows / scale`, with arbitrary signs; by default, all it knows."""
        rank, freedom = min(rank or self.known_rank, len(scale)), self.moments.degrees_of_freedom
        if self.matrix is None and max(rank, len(self.factor)) < len(scale):
            variances, directions = solvers.decompose_factor(self.factor / (scale * freedom**0.5), rank)
        else:
            variances, directions = solvers.decompose_matrix(self.whole(scale), rank, any_units=any_units)
        return Spectrum(variances, directions, float((self.moments.squares / scale**2).sum()) / freedom)

    def select(
        self, source: Indices, mean: Floats | float = 0.0, variance: Floats | float = 0.0
    ) -> Covariance:
        """Add, drop or reorder features: feature i was feature `source[i]`, or is new if that is -1.

        A new feature counts as having had this mean and variance (scalars, or one per entry of `source`),
        and no correlation with the others.
        """
        moments, factor = self.moments.select(source, mean, variance), take_features(self.factor, source)
        selected = Covariance(
            moments, factor, self.rank, self.power, self.seed, None, self.matrix_decay, self.shrinks
        )
        if self.matrix is not None:
            selected.matrix = take_features(take_features(self.matrix, source).T, source)
        return selected._completed()

    def resume(self, moments: Moments, spectrum: Spectrum, scale: Floats) -> Covariance:
        """A covariance of this kind, as near as can be to one that had these moments and this spectrum."""
        lengths = np.sqrt(spectrum.variances * moments.degrees_of_freedom)
        factor = lengths[:, None] * spectrum.directions * scale
        return Covariance(moments, factor, self.rank, self.power, self.seed)._completed()

    def _completed(self) -> Self:
        if self.rank is None:
            np.fill_diagonal(self._fold(), self.moments.squares)
        return self

    def get_state(self) -> State:
        state = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return state | {"moments": self.moments.get_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        factor = shaped(state["factor"], -1, -1)
        width = factor.shape[1]
        if state["rank"] is not None and (state["rank"] < 1 or state["matrix"] is not None):
            raise ValueError("a sketch needs a positive rank and no matrix")
        return cls(
            Moments.from_state(state["moments"], width),
            factor,
            None if state["rank"] is None else int(state["rank"]),
            bool(state["power"]),
            abs(int(state["seed"])),
            None if state["matrix"] is None else shaped(state["matrix"], width, width),
            abs(float(state["matrix_decay"])),
            abs(int(state["shrinks"])),
        )
