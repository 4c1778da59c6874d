"""Eigenvectors of a scatter matrix, whole or given as `factor.T @ factor`."""

from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Floats
from eigenstream.models.arrays import shaped

_POWER_STEPS = 3  # for each block, which carries on where the last one stopped
_LEAST_SINGLE_SHARE = 1e-5
_NOISE = 12**0.5  # gives uniform draws a variance of 1


class Spectrum(NamedTuple):
    """Orthonormal `directions` (one a row) and the `variances` along them, largest first.

    `total` is the variance in all directions, listed or not.
    """

    variances: Floats
    directions: Floats
    total: float

    def noise(self, rank: int | None = None) -> float:
        """The mean variance in the directions after the first `rank`; by default, in those not listed."""
        listed = self.variances[:rank]
        others = self.directions.shape[1] - len(listed)
        return max(self.total - float(listed.sum()), 0.0) / others if others else 0.0

    def leading(self, rank: int) -> Spectrum:
        return Spectrum(self.variances[:rank], self.directions[:rank], self.total)

    @classmethod
    def from_state(cls, state: list[Any], n_features: int) -> Self:
        """The inverse of `list(spectrum)`, checked."""
        variances, directions, total = state
        spectrum = cls(shaped(variances, -1), shaped(directions, len(variances), n_features), float(total))
        if not 1 <= len(variances) <= n_features or variances.min() < 0 or total < 0:
            raise ValueError("its variances are negative, or do not fit its size")
        if not np.abs(np.square(directions).sum(axis=1) - 1).max() < 2e-5:
            raise ValueError("its components are not of unit length")
        return spectrum


def decompose_matrix(scatter: Floats, rank: int, *, any_units: bool = False) -> tuple[Floats, Floats]:
    """The `rank` largest eigenvalues, and their eigenvectors as rows.

    With `any_units`, small ones stay accurate even if the features' variances are far apart.
    """
    diagonal = scatter.diagonal()
    if any_units and ((diagonal > 0) & (diagonal < 1e-5 * diagonal.max())).any():
        values, vectors = _graded_qr(scatter)
    elif is_few(rank, len(scatter)):
        values, vectors = _lanczos(scatter, rank)
    else:
        values, vectors = np.linalg.eigh(scatter)
    return np.maximum(values[::-1][:rank], 0.0), np.ascontiguousarray(vectors.T[::-1][:rank])


def is_few(rank: int, size: int) -> bool:
    """Whether it is quicker to find this many eigenvectors than all of them."""
    return max(rank, 8) <= size // 16


def _graded_qr(scatter: Floats) -> tuple[Floats, Floats]:
    """Largest features first, the QR algorithm keeps the small eigenvalues that faster methods round away."""
    from scipy.linalg import eigh

    order = np.argsort(-scatter.diagonal())
    values, vectors = eigh(scatter[np.ix_(order, order)], driver="ev", check_finite=False)
    return values, vectors[np.argsort(order)]


def _lanczos(scatter: Floats, rank: int) -> tuple[Floats, Floats]:
    """At least `rank` leading eigenpairs, ascending, to machine precision."""
    # SciPy is slow to import, and narrow streams never get here.
    from scipy.linalg import blas, lapack
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    trace = float(np.trace(scatter)) or 1.0  # divided out, as ARPACK's tolerance has an absolute floor
    operator = LinearOperator(scatter.shape, lambda x: blas.dsymv(1 / trace, scatter.T, x), dtype=np.float64)
    with suppress(ArpackError):  # a matrix of zeros, or a spectrum too flat to converge soon
        values, vectors = eigsh(operator, rank, which="LA", maxiter=30, rng=0)
        # Lanczos can miss one copy of a repeated eigenvalue. If nothing larger than the least found is left,
        # `least - (scatter - found)` is positive definite, which a Cholesky factorisation proves.
        margin = blas.dsyrk(1.0, vectors * np.sqrt(np.abs(values)), -1 / trace, scatter.T, lower=True)
        margin[np.diag_indices_from(margin)] += values[0] + 1e-13
        if lapack.dpotrf(margin, lower=True, clean=False, overwrite_a=True)[1] == 0:
            return values * trace, vectors
    return np.linalg.eigh(scatter)


def decompose_factor(factor: Floats, rank: int) -> tuple[Floats, Floats]:
    """The same for `factor.T @ factor`, without forming it."""
    padded = np.pad(factor, ((0, max(rank - len(factor), 0)), (0, 0)))
    values, mixtures = decompose_matrix(padded @ padded.T, rank)
    # QR normalises, and supplies orthogonal directions where the data has none.
    return values, np.ascontiguousarray(np.linalg.qr((mixtures @ padded).T)[0].T)


def shrink_randomized(factor: Floats, rank: int, random: np.random.Generator) -> Floats:
    """A factor of `rank` rows with nearly the same leading scatter (Halko, Martinsson and Tropp, 2011).

    The first rows are the previous result, so the search starts from them.
    """
    total = float(np.vdot(factor, factor))
    start = np.eye(len(factor), rank) + (random.random((len(factor), rank)) - 0.5) * (_NOISE / len(factor))

    def search(searched: NDArray[Any]) -> Floats:
        basis = start.astype(searched.dtype)
        for _ in range(2):
            basis = np.linalg.qr(searched @ (searched.T @ basis))[0]
        return np.asarray(basis.T @ factor)

    def is_even(rows: Floats) -> bool:
        return bool(np.einsum("ij,ij->i", rows, rows).min() > _LEAST_SINGLE_SHARE * total > 0)

    # Single precision is twice as fast, and will do if even the weakest direction stands out in it.
    if is_even(factor[:rank]) and is_even(found := search((factor * total**-0.5).astype(np.float32))):
        return found
    return search(factor)


def shrink_power(factor: Floats, rank: int, random: np.random.Generator) -> Floats:
    """The same by power iteration, one direction at a time, each started from its previous value."""
    gram = factor @ factor.T
    gram /= np.trace(gram) or 1.0
    basis = np.eye(rank, len(gram)) + random.standard_normal((rank, len(gram))) / len(gram)
    for count, vector in enumerate(basis):
        found = basis[:count]
        for _ in range(_POWER_STEPS):
            image = _deflate(gram @ vector, found)
            if image @ image < 1e-28:
                break  # the directions found so far hold all the variance
            vector[:] = image / np.sqrt(image @ image)
        vector[:] = _deflate(vector, found)
        vector /= np.sqrt(vector @ vector)
    return basis @ factor


def _deflate(vector: Floats, found: Floats) -> Floats:
    return vector - found @ vector @ found


def whitener(covariance: Floats, rank: int | None = None) -> Floats:
    """Turns features of this covariance into uncorrelated ones of variance 1 (0 where there is none)."""
    values, directions = decompose_matrix(covariance, rank or len(covariance))
    real = values > 1e-12 * values[0]
    whitening: Floats = directions.T * (real / np.sqrt(np.where(real, values, 1.0)))
    return whitening


def nearest_rotation(matrix: Floats) -> Floats:
    """The orthogonal matrix nearest to this one."""
    left, _, right = np.linalg.svd(matrix)
    rotation: Floats = left @ right
    return rotation


def signs_like(codes: Floats, previous: Floats | None) -> Floats:
    """For each column of centred codes, the sign that agrees with the previous column most like it."""
    if previous is None:
        return np.ones(codes.shape[1])
    previous = previous - previous.mean(axis=0)
    return _strongest_signs(codes.T @ previous / (np.linalg.norm(previous, axis=0) + 1e-300))


def _strongest_signs(likeness: Floats) -> Floats:
    return np.where(likeness[np.arange(len(likeness)), np.abs(likeness).argmax(axis=1)] < 0, -1.0, 1.0)


def orient(directions: Floats, anchors: NDArray[Any] | None = None) -> Floats:
    """Give each direction the sign of the anchor most like it, or else make its largest entry positive."""
    likeness = directions if anchors is None else directions @ anchors.T
    return directions * _strongest_signs(likeness)[:, None]
