"""The common space of a group: its pooled principal components."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenstream.batch import Floats
from eigenstream.fleet.pairs import PairMoments

SERVED_COMPONENTS = 8
RIDGE = 0.01  # variance that every direction is taken to have, so that rounding makes nobody unlike
_FARTHEST = 1e6  # standard deviations


@dataclass(frozen=True)
class Space:
    """PCA of `(X - mean) / scale`. It has every direction; `components` are the first few."""

    features: Sequence[str]
    mean: Floats
    scale: Floats
    variances: Floats
    directions: Floats

    @classmethod
    def of(cls, moments: PairMoments, features: Sequence[str], earlier: Space | None) -> Space:
        """Directions keep the sign that they had in the `earlier` space, so that a map does not flip."""
        mean, scale, correlation = moments.summarise(features)
        variances, vectors = np.linalg.eigh(correlation)
        directions = vectors.T[::-1].copy()
        lean = directions.sum(axis=1) + 1e-6 * directions[:, 0]  # at first, more of everything is positive
        if earlier is not None:
            count = min(len(features), len(earlier.features))
            old = np.nan_to_num(rearrange(earlier.directions[:count], earlier.features, features))
            lean[:count] = np.einsum("ij,ij->i", directions[:count], old) + 1e-6 * lean[:count]
        directions[lean < 0] *= -1
        return cls(features, mean, scale, np.maximum(variances[::-1], 0.0), directions)

    @property
    def components(self) -> Floats:
        return self.directions[:SERVED_COMPONENTS]

    @property
    def explained_variance(self) -> Floats:
        return self.variances[:SERVED_COMPONENTS]

    @property
    def explained_variance_ratio(self) -> Floats:
        return self.explained_variance / (float(self.variances.sum()) or 1.0)

    @property
    def loadings(self) -> Floats:
        """How each feature changes, in its own units, over one standard deviation along each component."""
        return self.components * np.sqrt(self.explained_variance)[:, None] * self.scale

    @cached_property
    def spread(self) -> Floats:
        """Like `scale`, but 0 for a constant."""
        return np.where(self.variances @ self.directions**2 > 0.5, self.scale, 0.0)

    @property
    def whitener(self) -> Floats:
        """Takes standardised rows to where one pooled standard deviation is as long in every direction."""
        return self.directions.T / np.sqrt(self.variances + RIDGE)

    def standardise(self, rows: Floats) -> Floats:
        """A missing reading becomes the likeliest one, given the others."""
        standardised = np.clip((rows - self.mean) / self.scale, -_FARTHEST, _FARTHEST)
        precision = self.whitener @ self.whitener.T
        for row, gaps in zip(standardised, np.isnan(standardised), strict=True):
            if gaps.any():
                row[gaps] = np.linalg.solve(
                    precision[np.ix_(gaps, gaps)], -precision[gaps] @ np.nan_to_num(row)
                )
        return standardised


def rearrange(rows: Floats, features: Sequence[str], wanted: Sequence[str]) -> Floats:
    """A copy with the `wanted` columns, and NaN in those that the rows lack."""
    columns = {name: place for place, name in enumerate(features)}
    source = np.array([columns.get(name, -1) for name in wanted], np.intp)
    arranged = np.full((len(rows), len(wanted)), np.nan)
    arranged[:, source >= 0] = rows[:, source[source >= 0]]
    return arranged
