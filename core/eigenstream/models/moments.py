"""Running weighted means and variances, merged block by block (Chan, Golub and LeVeque, 1979)."""

import math
from typing import NamedTuple, Self

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices, shaped, take_features

_LARGEST_SQUARES = 1e300  # leaves room for the sums that a decomposition takes
_ROUNDING = 4 * np.finfo(np.float64).eps


class Moments(NamedTuple):
    """Immutable, so that a failed update leaves nothing behind.

    The mean is held as `mean + remainder`: one float cannot centre readings like 1e9 +/- 1 well enough.
    """

    weight: float
    squared_weight: float
    mean: Floats
    remainder: Floats
    squares: Floats
    """Each feature's weighted sum of squared deviations."""

    @classmethod
    def empty(cls, n_features: int) -> Self:
        return cls(0.0, 0.0, *np.zeros((3, n_features)))

    def merge(self, rows: Floats, weights: Floats | None, decay: float) -> tuple[Moments, Floats]:
        """The moments after earlier weights shrink by `decay` and these rows are added, and `deviations`.

        The new scatter matrix is `decay * scatter + deviations.T @ deviations`. A block of no weight changes
        nothing, and has no deviations.
        """
        added = float(len(rows) if weights is None else weights.sum())
        kept = self.weight * decay
        total = kept + added
        if not added:
            return self, rows[:0]
        # Measured from one of the rows, a constant feature has deviations of exactly zero.
        origin = rows[0 if weights is None else weights.argmax()]
        deviations = rows - origin
        offset = (np.ones(len(rows)) if weights is None else weights) @ deviations / added
        step = (origin - self.mean) + (offset - self.remainder)
        # Centring a little off the block's mean adds the scatter between the two means, with no extra row.
        deviations -= offset - math.sqrt(kept / total) * step
        if weights is not None:
            deviations *= np.sqrt(weights)[:, None]
        squares = decay * self.squares + np.einsum("ij,ij->j", deviations, deviations)
        squared_weight = decay**2 * self.squared_weight + float(
            added if weights is None else weights @ weights
        )
        if not (squares.max() < _LARGEST_SQUARES and squared_weight < _LARGEST_SQUARES):
            raise InputError(
                "A reading or weight is too large to square. Nothing was learned from this batch."
            )
        start, move = (
            (self.mean, self.remainder + added / total * step)
            if kept > added
            else (origin, offset - kept / total * step)
        )
        mean = start + move
        return Moments(total, squared_weight, mean, move - (mean - start), squares), deviations

    @property
    def degrees_of_freedom(self) -> float:
        """What the scatter is divided by: n - 1 for whole weights, and still positive for small ones."""
        if not self.weight:
            return 1.0
        freedom = self.weight - min(1.0, self.squared_weight / self.weight)
        return freedom if freedom > 1e-9 * self.weight else self.weight

    @property
    def variance(self) -> Floats:
        return self.squares / (self.weight or 1.0)

    @property
    def scale(self) -> Floats:
        """Standard deviations, with 1 for a feature that is constant to rounding."""
        deviation = np.sqrt(self.variance)
        return np.where(deviation > _ROUNDING * np.abs(self.mean) + 1e-150, deviation, 1.0)

    def select(self, source: Indices, mean: Floats | float, variance: Floats | float) -> Moments:
        return self._replace(
            mean=take_features(self.mean, source, mean),
            remainder=take_features(self.remainder, source),
            squares=take_features(self.squares, source, variance * self.weight),
        )

    def get_state(self) -> State:
        return {"weights": [self.weight, self.squared_weight], "features": np.stack(self[2:])}

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        weight, squared_weight = map(float, state["weights"])
        moments = cls(weight, squared_weight, *shaped(state["features"], 3, n_features))
        if weight < 0 or squared_weight < 0 or moments.squares.min() < 0:
            raise ValueError("a weight or a variance is negative")
        return moments


def age_weights(weights: Floats | None, n_rows: int, half_life: float | None) -> tuple[Floats | None, float]:
    """The weights of a block's rows as of its last row, and the factor by which earlier weights shrink.

    Rows age one by one, so that the result does not depend on how they were batched.
    """
    if half_life is None:
        return weights, 1.0
    ageing = np.exp2(np.arange(1 - n_rows, 1) / half_life)
    return ageing if weights is None else weights * ageing, 2.0 ** (-n_rows / half_life)
