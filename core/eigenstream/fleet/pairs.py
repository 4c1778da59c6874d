"""Moments for each pair of features, from the rows that have both. Members need not have the same features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from eigenstream.batch import Floats

LARGEST_READING = 1e100  # anything larger counts as missing, since it could not be squared
_ROUNDING = 1e-13


@dataclass
class PairMoments:
    """For complete rows they give the ordinary mean and covariance. Memory is three square matrices."""

    features: Sequence[str] = ()
    origin: Floats = field(default_factory=lambda: np.empty(0))
    """A first reading of each feature. Sums are taken about it, so that a large offset costs no precision."""
    sums: Floats = field(default_factory=lambda: np.empty((3, 0, 0)))
    """At [:, i, j], over the rows that have both: their weight, the sum of i, and the sum of i times j."""

    def select(self, features: Sequence[str], afresh: Collection[str] = ()) -> None:
        """Go on with these features. New ones start from nothing, and so do those in `afresh`."""
        before = {name: place for place, name in enumerate(self.features) if name not in afresh}
        source = np.array([before.get(name, -1) for name in features], np.intp)
        self.features = tuple(features)
        self.origin = np.append(self.origin, np.nan)[source]
        self.sums = np.pad(self.sums, ((0, 0), (0, 1), (0, 1)))[:, source[:, None], source]

    def add(self, rows: Floats) -> None:
        present = np.abs(rows) < LARGEST_READING
        if not present.any():
            return
        first = rows[present.argmax(axis=0), np.arange(rows.shape[1])]
        self.origin = np.where(np.isnan(self.origin) & present.any(axis=0), first, self.origin)
        deviations, weights = np.where(present, rows - self.origin, 0.0), present.astype(np.float64)
        self.sums += [weights.T @ weights, deviations.T @ weights, deviations.T @ deviations]

    def fade(self, factor: float) -> None:
        """What is known stays known, however little it weighs beside the next rows."""
        self.sums *= np.maximum(factor, 1e-9 / np.maximum(self.sums[0], 1e-9))

    @property
    def seen(self) -> set[str]:
        return {name for name, origin in zip(self.features, self.origin, strict=True) if not np.isnan(origin)}

    def summarise(self, features: Sequence[str]) -> tuple[Floats, Floats, Floats]:
        """Means, standard deviations (1 for a constant) and correlations of features that were seen."""
        columns = np.array([self.features.index(name) for name in features])
        weight, first, second = self.sums[:, columns[:, None], columns]
        first, second = (each / np.where(weight > 0, weight, 1.0) for each in (first, second))
        covariance = second - first * first.T
        varies = covariance.diagonal() > _ROUNDING * second.diagonal() + 1e-200
        scale = np.sqrt(np.where(varies, covariance.diagonal(), 1.0))
        correlation = np.clip(covariance / np.outer(scale, scale), -1, 1) * np.outer(varies, varies)
        return self.origin[columns] + first.diagonal(), scale, correlation
