"""Principal component analysis from running moments."""

import dataclasses
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigenstream.batch import Floats
from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices, shaped, take_features
from eigenstream.models.base import Reducer
from eigenstream.models.covariance import Covariance
from eigenstream.models.moments import Moments, age_weights
from eigenstream.models.options import PCAOptions, Solver
from eigenstream.models.solvers import Spectrum, is_few, orient

WIDEST_EXACT = 1024
"""Beyond this many features, the `auto` solver keeps a sketch."""

_DEFAULT_RANK = 64  # of a sketch whose size n_components leaves open, and of a saved spectrum
_ANCHOR_SHARE = 1 / 3  # signs are anchored again once this share of the weight is new
_BLOCK_CELLS = 2**13
_SAFE_SQUARES = 1e280  # rows below this cannot overflow when they are merged


@dataclasses.dataclass(slots=True)
class _View:
    """What reading has worked out since the last batch."""

    covariance: Covariance | None = None
    spectra: dict[int, Spectrum] = dataclasses.field(default_factory=dict)


class IncrementalPCA(Reducer):
    """PCA that learns from batches of any size and equals batch PCA of all the rows so far.

    >>> pca = IncrementalPCA(n_components=0.95)
    >>> for batch in batches:
    ...     pca.partial_fit(batch)
    >>> codes = pca.transform(rows)

    Components are computed when they are read, and keep their signs as the model learns. Reading them never
    changes what the model will say later.

    Parameters
    ----------
    n_components : a count, a share of the variance between 0 and 1, or None for all.
    half_life : the number of rows after which a row counts half, or None to forget nothing.
    solver : `full` is exact, with O(d^2) memory and time per row and O(d^3) per reading. `randomized` and
        `power` keep a sketch a little larger than n_components (64 if that is not a count), in memory linear
        in d. `auto` is `full` up to 1,024 features and `randomized` beyond.
    standardize : analyse `(X - mean_) / scale_`, with the standard deviations of all rows so far.
    random_state : the seed of the sketching solvers.
    """

    options_type = PCAOptions

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        half_life: float | None = None,
        solver: Solver = "auto",
        standardize: bool = False,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.half_life = half_life
        self.solver = solver
        self.standardize = standardize
        self.random_state = random_state

    @classmethod
    def from_spectrum(
        cls, mean: Floats, scale: Floats, spectrum: Spectrum, n_components: int, n_samples: int
    ) -> Self:
        """The model whose rows, as `(X - mean) / scale`, had this spectrum."""
        model, weight = cls(n_components, standardize=True), float(n_samples)
        model.n_features_in_, model.n_samples_seen_ = len(mean), n_samples
        model._freeze(Moments(weight, weight, mean, np.zeros_like(mean), weight * scale**2), scale, spectrum)
        return model

    def _empty_covariance(self) -> Covariance:
        rank = None if self.is_exact else self._sketch_rank
        return Covariance.empty(
            self.n_features_in_, rank, power=self.solver == "power", seed=self.random_state
        )

    def _start(self, n_features: int) -> None:
        self._frozen: tuple[Floats, Spectrum] | None = None
        self._anchors: NDArray[np.float32] | None = None
        self._unanchored_weight = 0.0
        self._settle(self._empty_covariance())

    def _settle(self, covariance: Covariance) -> None:
        self._settled, self._frozen = covariance, None
        self._waiting: list[Floats] = []
        self._n_waiting = 0
        self._view = _View()
        # Merging costs about the same for one row as for a block, so small batches wait for each other.
        block = max(_BLOCK_CELLS // self.n_features_in_, min(self.n_features_in_, 256) * self.is_exact)
        self._room = min(block, covariance.weight / 8)

    def _freeze(self, moments: Moments, scale: Floats, spectrum: Spectrum) -> None:
        """Answer from a given spectrum, with no scatter behind it, until there is more to learn."""
        self._start(self.n_features_in_)
        self._settled.moments, self._frozen = moments, (scale, spectrum)
        self._anchor_signs()

    def _thawed(self) -> Covariance:
        if self._frozen is None:
            return self._covariance
        return self._settled.resume(self._settled.moments, self._frozen[1], self._frozen[0])

    @property
    def _covariance(self) -> Covariance:
        """Of all the rows. Those that wait are merged into a copy, so that reading changes nothing."""
        if self._view.covariance is None:
            self._view.covariance = self._merged(self._settled, self._waiting)[0]
        return self._view.covariance

    def _merged(
        self, covariance: Covariance, batches: list[Floats], weights: Floats | None = None
    ) -> tuple[Covariance, float]:
        """A copy with these batches, and the factor by which they aged it. `weights` are for the last rows."""
        if not batches:
            return covariance, 1.0
        rows = batches[0] if len(batches) == 1 else np.concatenate(batches)
        if weights is not None:
            weights = np.concatenate([np.ones(len(rows) - len(weights)), weights])
        weights, decay = age_weights(weights, len(rows), self.half_life)
        merged = dataclasses.replace(covariance)
        merged.update(rows, weights, decay, None if self.standardize else 1.0)
        return merged, decay

    def _put_off(self, rows: Floats) -> bool:
        if not (self._n_waiting + len(rows) < self._room and np.vdot(rows, rows) < _SAFE_SQUARES):
            return False
        self._waiting.append(rows.copy())
        self._n_waiting += len(rows)
        if self._view.covariance is not None:
            self._view = _View()
        return True

    def _learn(self, rows: Floats, weights: Floats | None) -> None:
        earlier = self._thawed() if self._frozen else self._settled
        covariance, decay = self._merged(earlier, [*self._waiting, rows], weights)
        self._settle(covariance)
        self._unanchored_weight = covariance.weight - decay * (earlier.weight - self._unanchored_weight)
        if self._unanchored_weight >= _ANCHOR_SHARE * covariance.weight:
            self._anchor_signs()

    def _anchor_signs(self) -> None:
        """Make the present components the reference for later signs.

        Learning does this on a schedule of its own, so that signs do not depend on when anyone looked.
        """
        self._anchors = self._leading.directions[: max(self.n_components_, 8)].astype(np.float32)
        self._unanchored_weight = 0.0

    def select_features(
        self, source: Indices, mean: Floats | float = 0.0, variance: Floats | float = 0.0
    ) -> None:
        """Add, drop or reorder features without forgetting the others. See `Covariance.select`."""
        covariance = self._thawed()
        if covariance.rank is None and self.solver == "auto" and len(source) > WIDEST_EXACT:
            sketch = Covariance.empty(self.n_features_in_, self._sketch_rank, seed=self.random_state)
            covariance = sketch.resume(
                covariance.moments, self.spectrum_.leading(self._sketch_rank), self.scale_
            )
        self._resize(len(source))
        self._settle(covariance.select(source, mean, variance))
        if self._anchors is not None:
            self._anchors = take_features(self._anchors, source)

    @property
    def is_exact(self) -> bool:
        return self.solver == "full" or (self.solver == "auto" and self.n_features_in_ <= WIDEST_EXACT)

    @property
    def _count(self) -> int | None:
        return (
            min(int(self.n_components), self.n_features_in_)
            if isinstance(self.n_components, (int, np.integer))
            else None
        )

    @property
    def _sketch_rank(self) -> int:
        if isinstance(self.n_components, (int, np.integer)):
            return int(self.n_components) + max(int(self.n_components) // 4, 16)
        return _DEFAULT_RANK

    @property
    def spectrum_(self) -> Spectrum:
        """Every direction that the model knows (all, if it is exact). `components_` are the first few."""
        return self._decompose(self._covariance.known_rank)

    @property
    def _leading(self) -> Spectrum:
        """At least the components. A few eigenvectors of a large matrix cost far less than all."""
        count = self._count
        if count is not None and is_few(count, self.n_features_in_):
            return self._decompose(count)
        return self.spectrum_

    def _decompose(self, rank: int) -> Spectrum:
        if self._frozen is not None:
            return self._frozen[1]
        if rank not in self._view.spectra:
            variances, directions, total = self._covariance.spectrum(
                self.scale_, rank, any_units=not self.standardize
            )
            self._view.spectra[rank] = Spectrum(variances, orient(directions, self._anchors), total)
        return self._view.spectra[rank]

    @property
    def n_components_(self) -> int:
        if (count := self._count) is not None:
            return count
        variances, _, total = self.spectrum_
        if self.n_components is None:
            return len(variances)
        return min(int(np.searchsorted(np.cumsum(variances), self.n_components * total)) + 1, len(variances))

    @property
    def mean_(self) -> Floats:
        return self._covariance.moments.mean

    @property
    def var_(self) -> Floats:
        return self._covariance.moments.variance

    @property
    def scale_(self) -> Floats:
        if self._frozen is not None:
            return self._frozen[0]
        return self._covariance.moments.scale if self.standardize else np.ones(self.n_features_in_)

    @property
    def components_(self) -> Floats:
        """Orthonormal directions, of shape (n_components_, features), by falling variance."""
        return self._leading.directions[: self.n_components_]

    @property
    def explained_variance_(self) -> Floats:
        return self._leading.variances[: self.n_components_]

    @property
    def explained_variance_ratio_(self) -> Floats:
        return self.explained_variance_ / (self._leading.total or 1.0)

    @property
    def noise_variance_(self) -> float:
        """The mean variance in the directions that the components leave out."""
        return self._leading.noise(self.n_components_)

    def get_covariance(self) -> Floats:
        """The covariance matrix of `X / scale_`. A sketch knows only its diagonal and its leading part."""
        return self._thawed().whole(self.scale_)

    def encode(self, rows: Floats) -> Floats:
        axes = self.components_ / self.scale_
        codes: Floats = (rows - self.mean_) @ axes.T - axes @ self._covariance.moments.remainder
        return codes

    def decode(self, codes: Floats) -> Floats:
        return codes @ (self.components_ * self.scale_) + self.mean_

    def t2(self, X: ArrayLike) -> Floats:
        """Hotelling's T2: each row's squared distance from the mean within the components, in deviations."""
        return self.code_t2(self.encode(self._check_query(X)))

    def code_t2(self, codes: Floats) -> Floats:
        variances = self.explained_variance_
        # A variance is real if it stands above the rounding of the features that its component is made of.
        made_of = np.square(self.components_) @ (self.var_ / self.scale_**2)
        real = (variances > 1e-12 * made_of) & (made_of > 1e-24 * self._leading.total)
        return np.square(codes[:, real]) @ (1 / variances[real])

    @property
    def nbytes(self) -> int:
        if not self.is_fitted:
            return 0
        spectra = sum(spectrum.directions.nbytes for spectrum in self._view.spectra.values())
        return self._settled.nbytes + 8 * self._n_waiting * self.n_features_in_ + spectra

    def _save(self, training: bool) -> State:
        if training and self._frozen is None:
            anchors = {"anchors": self._anchors, "unanchored_weight": self._unanchored_weight}
            waiting = np.concatenate([np.empty((0, self.n_features_in_)), *self._waiting])
            return {"covariance": self._settled.get_state(), "waiting": waiting} | anchors
        spectrum = self._leading.leading(max(self.n_components_, _DEFAULT_RANK))
        return {
            "moments": self._covariance.moments.get_state(),
            "scale": self.scale_,
            "spectrum": list(spectrum),
        }

    def _load(self, state: State) -> None:
        width = self.n_features_in_
        if "covariance" in state:
            self._anchors = shaped(state["anchors"], -1, width, dtype=np.float32)
            self._unanchored_weight = float(state["unanchored_weight"])
            self._settle(Covariance.from_state(state["covariance"]))
            shaped(self._settled.mean, width)
            self._n_waiting = len(waiting := shaped(state["waiting"], -1, width))
            self._waiting = [waiting] if len(waiting) else []
            return
        scale, spectrum = shaped(state["scale"], width), Spectrum.from_state(state["spectrum"], width)
        if scale.min() <= 0 or len(spectrum.variances) < (self._count or 1):
            raise ValueError("a scale is not positive, or components are missing")
        self._freeze(Moments.from_state(state["moments"], width), scale, spectrum)
