"""Kernel PCA by Nyström's approximation."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.models.mapping import Mapping, gaussian
from eigenstream.models.options import KernelPCAOptions
from eigenstream.models.sampled import SampledReducer, choose_landmarks
from eigenstream.models.solvers import decompose_matrix, signs_like, whitener


class KernelPCA(SampledReducer):
    """PCA in the feature space of an RBF kernel, which pulls apart rings and clusters that PCA cannot.

    A bounded sample is described by its likeness to a few landmarks (Williams and Seeger, 2001) and centred
    there. `inverse_transform` is a regression from codes to rows. Rows far from all the landmarks get nearly
    the same code.

    Parameters
    ----------
    n_components : the size of the code.
    gamma : the kernel is `exp(-gamma * distance**2)`, after standardising; by default 2 / features.
    n_landmarks : more are closer to exact kernel PCA, and cost their square.
    half_life, buffer_size : how fast the sample forgets, and its size.
    """

    options_type = KernelPCAOptions

    def __init__(
        self,
        n_components: int = 2,
        *,
        gamma: float | None = None,
        n_landmarks: int = 128,
        half_life: float | None = None,
        buffer_size: int = 2048,
        standardize: bool = True,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.buffer_size = buffer_size
        self.standardize = standardize
        self.random_state = random_state

    def _refit(
        self, sample: Floats, previous: Floats | None, random: np.random.Generator
    ) -> tuple[Mapping, Mapping]:
        width, size = self.n_features_in_, self.n_components
        gamma = self.gamma or 2 / width
        chosen = choose_landmarks(sample, self.n_landmarks, random)
        likeness = gaussian(sample, sample[chosen], gamma)
        basis, level = whitener(likeness[chosen]), likeness.mean(axis=0)
        likeness -= level
        features = likeness @ basis
        heights = basis @ decompose_matrix(features.T @ features, min(size, len(chosen)))[1].T
        heights = np.pad(heights, ((0, 0), (0, size - heights.shape[1])))
        heights *= signs_like(likeness @ heights, previous)
        codes, no_slope = likeness @ heights, np.zeros((width, size))
        encoder = Mapping(
            np.zeros(width), np.ones(width), no_slope, -level @ heights, sample[chosen], heights, gamma
        )
        return encoder, Mapping.regress(codes, sample, codes[chosen])
