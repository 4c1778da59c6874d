"""Canonical correlation analysis from running moments."""

import copy
from collections.abc import Sequence

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.formats.state import State
from eigenstream.models.arrays import shaped
from eigenstream.models.covariance import Covariance
from eigenstream.models.mapping import MappedReducer, Mapping
from eigenstream.models.moments import age_weights
from eigenstream.models.options import CCAOptions
from eigenstream.models.solvers import orient, whitener


class CanonicalCorrelation(MappedReducer):
    """Finds the mixtures of two groups of features that move together most, such as load and temperatures.

    Equal to the batch solution (Hotelling, 1936), at O(d^3) a batch. A code is the left group's
    `n_components` variates followed by the right group's, each of variance 1. `correlations_` says how well
    each pair agrees. `inverse_transform` is the best linear estimate of all the features from a code.

    Parameters
    ----------
    n_components : pairs of variates, at most the size of the smaller group.
    left, right : positions or column names. A group that is left empty is all the other features; with both
        empty, the features are halved.
    half_life : the number of rows after which a row counts half.
    """

    options_type = CCAOptions

    def __init__(
        self,
        n_components: int = 1,
        *,
        left: Sequence[int | str] = (),
        right: Sequence[int | str] = (),
        half_life: float | None = None,
    ) -> None:
        self.n_components = n_components
        self.left = left
        self.right = right
        self.half_life = half_life

    def _start(self, n_features: int) -> None:
        everything = np.arange(n_features)
        left, right = self._find_columns(self.left), self._find_columns(self.right)
        if not len(left):
            left = np.setdiff1d(everything, right) if len(right) else everything[: n_features // 2]
        if not len(right):
            right = np.setdiff1d(everything, left)
        if not len(left) or not len(right) or np.isin(left, right).any():
            raise InputError(
                f"CCA needs two groups that do not overlap, and there are {n_features} feature(s)."
            )
        self._groups = left, right
        self._covariance = Covariance.empty(n_features)

    def _learn(self, rows: Floats, weights: Floats | None) -> None:
        covariance = copy.copy(self._covariance)
        covariance.update(rows, *age_weights(weights, len(rows), self.half_life))
        scale = covariance.moments.scale
        matrix = covariance.whole(scale)
        axes, correlations = self._solve(matrix, scale)
        regression = np.linalg.pinv(axes.T @ matrix @ axes, rcond=1e-10, hermitian=True) @ axes.T @ matrix
        zeros = np.zeros(axes.shape[1])
        self._adopt(
            Mapping.affine(covariance.mean, axes / scale[:, None], zeros),
            Mapping.affine(zeros, regression * scale, covariance.mean),
        )
        self._covariance, self.correlations_ = covariance, correlations

    def _solve(self, matrix: Floats, scale: Floats) -> tuple[Floats, Floats]:
        left, right = self._groups
        size = min(self.n_components, len(left), len(right))
        white_left, white_right = (whitener(matrix[np.ix_(group, group)]) for group in self._groups)
        turn_left, correlations, turn_right = np.linalg.svd(
            white_left.T @ matrix[np.ix_(left, right)] @ white_right
        )
        pairs = np.zeros((size, len(matrix)))
        pairs[:, left], pairs[:, right] = (
            (white_left @ turn_left[:, :size]).T,
            turn_right[:size] @ white_right.T,
        )
        # A pair changes sign as one, to correlate with the pair that it replaces.
        previous = self._encoder.linear * scale[:, None] if self.is_fitted else None
        pairs = orient(
            pairs, None if previous is None else (previous[:, :size] + previous[:, size:]).T @ matrix
        )
        is_left = np.isin(np.arange(len(matrix)), left)
        return np.vstack([pairs * is_left, pairs * ~is_left]).T, np.minimum(correlations[:size], 1.0)

    @property
    def components_(self) -> Floats:
        """Each variate's weights, of shape (2 * pairs, features), in the features' own units."""
        return self._encoder.linear.T

    def _save(self, training: bool) -> State:
        return super()._save(training) | {"correlations": self.correlations_}

    def _load(self, state: State) -> None:
        super()._load(state)
        self.correlations_ = shaped(state["correlations"], self.n_components_ // 2)

    def _save_learning(self) -> State:
        return self._covariance.get_state()

    def _load_learning(self, state: State) -> None:
        self._covariance = Covariance.from_state(state)
        shaped(self._covariance.mean, self.n_features_in_)
