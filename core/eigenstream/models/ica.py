"""Independent component analysis."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from eigenstream.batch import Floats
from eigenstream.models.mapping import Mapping
from eigenstream.models.options import ICAOptions
from eigenstream.models.sampled import SampledReducer
from eigenstream.models.solvers import nearest_rotation, whitener

_MOST_STEPS = 30


class ICA(SampledReducer):
    """Separates signals that reach the features as a linear mixture, such as vibrations from several motors.

    FastICA (Hyvärinen, 1999) on a bounded sample, each time started from the last answer, so that sources
    keep their order and sign. Codes have variance 1. It cannot separate two Gaussian sources.

    Parameters
    ----------
    n_components : the number of sources, at most the number of features.
    half_life : set it to follow a mixture that changes.
    buffer_size : rows in the sample. The error falls with its square root.
    standardize : scale features first, which matters when there are fewer sources than features.
    """

    options_type = ICAOptions

    def __init__(
        self,
        n_components: int = 2,
        *,
        half_life: float | None = None,
        buffer_size: int = 2048,
        standardize: bool = True,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.half_life = half_life
        self.buffer_size = buffer_size
        self.standardize = standardize
        self.random_state = random_state

    def _refit(
        self, sample: Floats, previous: Floats | None, random: np.random.Generator
    ) -> tuple[Mapping, Mapping]:
        size, origin = min(self.n_components, self.n_features_in_), sample.mean(axis=0)
        centred = sample - origin
        covariance = centred.T @ centred / len(sample)
        whitening = whitener(covariance, size)
        white = centred @ whitening
        start = random.standard_normal((size, size)) if previous is None else white.T @ previous
        unmixing = whitening @ _separate(white, nearest_rotation(start))
        zeros = np.zeros(size)
        return Mapping.affine(origin, unmixing, zeros), Mapping.affine(zeros, unmixing.T @ covariance, origin)

    @property
    def components_(self) -> Floats:
        """The unmixing matrix, of shape (sources, features), in the features' own units."""
        return self._encoder.linear.T / self._encoder.scale

    @property
    def mixing_(self) -> Floats:
        """How much each source moves each feature, of shape (features, sources)."""
        return self._decoder.linear.T


def _separate(white: Floats, start: Floats) -> Floats:
    """The rotation that makes whitened columns least Gaussian, in the order and signs nearest to `start`."""
    rotation = start
    for _ in range(_MOST_STEPS):
        squashed = np.tanh(white @ rotation)
        step = white.T @ squashed / len(white) - rotation * (1 - np.square(squashed).mean(axis=0))
        before, rotation = rotation, nearest_rotation(step)
        if np.abs((before * rotation).sum(axis=0)).min() > 1 - 1e-6:
            break
    rotation = rotation[:, linear_sum_assignment(np.abs(start.T @ rotation), maximize=True)[1]]
    return rotation * np.where((start * rotation).sum(axis=0) < 0, -1.0, 1.0)
