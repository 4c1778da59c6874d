"""A stream's PCA: the running covariance, and the spectrum that was last taken from it."""

from typing import Self

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.settings import Settings
from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices, shaped, take_features
from eigenstream.models.covariance import Covariance
from eigenstream.models.moments import Moments
from eigenstream.models.solvers import Spectrum, orient

WIDEST_EXACT = 128
_WIDEST_FULL = 2048  # beyond this, one matrix would take a worker's memory and minutes of its time
_EXACT_RANK = 64
_SKETCH_RANK = 32


class Components:
    def __init__(self, covariance: Covariance, spectrum: Spectrum) -> None:
        self.covariance = covariance
        self.spectrum = spectrum

    @classmethod
    def empty(cls, width: int, settings: Settings) -> Self:
        return cls(_empty_covariance(width, settings), Spectrum(np.zeros(1), np.eye(1, width), 0.0))

    def decompose(self, scale: Floats, settings: Settings) -> None:
        rank = max(self.covariance.rank or _EXACT_RANK, _count(settings))
        variances, directions, total = self.covariance.spectrum(scale, rank)
        self.spectrum = Spectrum(variances, orient(directions, self.spectrum.directions), total)

    def served(self, settings: Settings) -> int:
        """How many components a snapshot serves."""
        variances, _, total = self.spectrum
        wanted = _count(settings) or variances.cumsum().searchsorted(settings.pca_components * total) + 1
        return min(int(wanted), len(variances))

    def convert(self, width: int, scale: Floats, settings: Settings) -> None:
        """Change between the exact covariance and a sketch, if the settings or a coming width call for it."""
        wanted, held = _empty_covariance(width, settings), self.covariance
        if (wanted.rank, wanted.power) != (held.rank, held.power):
            self.covariance = wanted.resume(held.moments, held.spectrum(scale, wanted.rank), scale)

    def select(self, source: Indices, mean: Floats, variance: Floats) -> None:
        """Add, drop or reorder features. The spectrum is only good for its signs until `decompose`."""
        self.covariance = self.covariance.select(source, mean, variance)
        self.spectrum = self.spectrum._replace(directions=take_features(self.spectrum.directions, source))

    def move(self, offset: Floats) -> None:
        moments = self.covariance.moments
        self.covariance.moments = moments._replace(mean=moments.mean + offset)

    def thaw(self, scale: Floats, settings: Settings) -> None:
        """Rebuild the covariance, which a snapshot leaves out, from the spectrum."""
        empty = _empty_covariance(len(scale), settings)
        self.covariance = empty.resume(self.covariance.moments, self.spectrum, scale)

    @property
    def nbytes(self) -> int:
        return self.covariance.nbytes + self.spectrum.directions.nbytes

    def get_state(self, training: bool) -> State:
        if training:
            return {"spectrum": list(self.spectrum), "covariance": self.covariance.get_state()}
        return {"spectrum": list(self.spectrum), "moments": self.covariance.moments.get_state()}

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        if "covariance" in state:
            covariance = Covariance.from_state(state["covariance"])
            shaped(covariance.mean, width)
        else:
            covariance = Covariance(Moments.from_state(state["moments"], width), np.empty((0, width)))
        return cls(covariance, Spectrum.from_state(state["spectrum"], width))


def _count(settings: Settings) -> int:
    return settings.pca_components if isinstance(settings.pca_components, int) else 0


def _empty_covariance(width: int, settings: Settings) -> Covariance:
    solver = settings.pca_solver
    if width <= {"auto": WIDEST_EXACT, "full": _WIDEST_FULL}.get(solver, 0):
        return Covariance.empty(width)
    return Covariance.empty(width, max(_SKETCH_RANK, _count(settings) * 5 // 4), power=solver == "power")
