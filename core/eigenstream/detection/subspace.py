"""What PCA knows about standardised rows: how unusual one is, and what a reading should have been."""

import numpy as np

from eigenstream.detection.exact import Array
from eigenstream.detection.part import Flags, Singles
from eigenstream.models.solvers import Spectrum

RIDGE = 0.05


class Subspace:
    """A Gaussian with the spectrum's variances plus a ridge, held in memory linear in the features.

    Its methods take rows or tiles of rows, and treat each row by itself.
    """

    def __init__(self, spectrum: Spectrum, ridge: float, dtype: type = np.float32) -> None:
        inside, outside = 1 / (spectrum.variances + ridge), 1 / (spectrum.noise() + ridge)
        self._directions: Array = spectrum.directions.astype(dtype)
        self._axes = np.ascontiguousarray(self._directions.T)
        self._precision: tuple[Array, float] = (inside - outside).astype(dtype), float(outside)
        self._inside = inside
        self.stiffness: Array = self._precision[0] @ np.square(self._directions) + float(outside)
        """One over each feature's variance, given the others."""
        self._slack: Array = self.stiffness**-0.5
        self._inverse: Array | None = None
        if len(self._axes) <= 2 * len(self._directions):  # one product is then cheaper than two
            self._inverse = self._apply(np.eye(len(self._axes), dtype=dtype), *self._precision)

    def _apply(self, rows: Array, gains: Array, rest: float) -> Array:
        codes = rows @ self._axes
        codes *= gains
        result: Array = codes @ self._directions
        result += rest * rows
        return result

    def _precise(self, rows: Array) -> Array:
        """The rows times the inverse of the covariance."""
        return self._apply(rows, *self._precision) if self._inverse is None else rows @ self._inverse

    def whiten(self, rows: Singles) -> Singles:
        """Each feature's part of the Mahalanobis distance, which joins the squared residual and T2."""
        root = self._precision[1] ** 0.5
        return self._apply(rows, (np.sqrt(self._inside) - root).astype(self._axes.dtype), root)

    def surprise(self, rows: Array) -> Array:
        """Each reading less what the others imply."""
        result: Array = self._precise(rows) / self.stiffness
        return result

    def scaled_surprise(self, rows: Array) -> Array:
        """The same, in the standard deviations that the others leave open."""
        result: Array = self._precise(rows)
        result *= self._slack
        return result

    def fill(self, rows: Array, missing: Flags, steps: int = 4) -> Array:
        """The rows with the missing readings at their most likely values, given the others.

        Conjugate gradients serve every pattern of gaps at once, and are exact for up to `steps` gaps a row.
        """
        rows = np.where(missing, 0, rows)
        residual: Array = missing * -self._precise(rows)
        direction, size = residual, _dot(residual, residual)
        for _ in range(steps):
            image = missing * self._precise(direction)
            step = size / (_dot(direction, image) + 1e-20)
            rows, residual = rows + step * direction, residual - step * image
            size, earlier = _dot(residual, residual), size
            direction = residual + size / (earlier + 1e-20) * direction
        return rows

    @property
    def nbytes(self) -> int:
        return 2 * self._axes.nbytes + (0 if self._inverse is None else self._inverse.nbytes)


def _dot(left: Array, right: Array) -> Array:
    result: Array = (left * right).sum(axis=-1, keepdims=True)
    return result
