"""Curvilinear component analysis."""

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

from eigenstream.batch import Floats
from eigenstream.models.arrays import squared_distances
from eigenstream.models.mapping import Mapping
from eigenstream.models.options import CurvilinearOptions
from eigenstream.models.sampled import SampledReducer, choose_landmarks
from eigenstream.models.solvers import decompose_matrix, nearest_rotation

_SWEEPS = 40


class Curvilinear(SampledReducer):
    """Flattens a curved sheet, keeping short distances over long ones (Demartines and Hérault, 1997).

    A bounded sample is quantised to landmarks. They are laid out by their distances along the sheet (Lee,
    Lendasse and Verleysen, 2004), attending to ever closer neighbours in the map. Smooth interpolation then
    places any row, and takes codes back to rows. Each new map is turned to face the way the last one did.
    A closed surface, such as a sphere, has to fold or tear somewhere.

    Parameters
    ----------
    n_components : the dimension of the map.
    n_landmarks : enough that neighbouring ones are closer than the sheet's folds. They cost their square.
    half_life, buffer_size : how fast the sample forgets, and its size.
    """

    options_type = CurvilinearOptions
    refit_share = 1 / 4

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_landmarks: int = 256,
        half_life: float | None = None,
        buffer_size: int = 2048,
        standardize: bool = True,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.buffer_size = buffer_size
        self.standardize = standardize
        self.random_state = random_state

    def _refit(
        self, sample: Floats, previous: Floats | None, random: np.random.Generator
    ) -> tuple[Mapping, Mapping]:
        seeds = sample[choose_landmarks(sample, min(self.n_landmarks, len(sample) // 3 + 2), random)]
        landmarks = kmeans(sample, seeds, thresh=1e-3 * float(sample.std()))[0] if len(seeds) > 1 else seeds
        distances = _distances_along(sample, landmarks)
        places = _unfold(_classical_scaling(distances, self.n_components), distances)
        encoder = Mapping.regress(landmarks, places, landmarks)
        codes = encoder(sample)
        if previous is not None:
            turn = nearest_rotation(codes.T @ (previous - previous.mean(axis=0)))
            codes, places = codes @ turn, places @ turn
            encoder = Mapping.regress(landmarks, places, landmarks)
        return encoder, Mapping.regress(codes, sample, places)


def _distances_along(sample: Floats, landmarks: Floats) -> Floats:
    """Shortest paths between landmarks, joined only where a row lies between them, so along the sheet."""
    lengths = np.sqrt(squared_distances(landmarks, landmarks))
    unit = float(lengths.max()) or 1.0
    lengths = lengths / unit + 1e-6  # SciPy takes a length near zero for no edge
    joined = minimum_spanning_tree(lengths).toarray() > 0
    if len(landmarks) > 1:
        nearest = np.argpartition(squared_distances(sample, landmarks), 1, axis=1)
        joined[nearest[:, 0], nearest[:, 1]] = True
    # Joining neighbours' neighbours straightens paths that would zigzag.
    steps = (joined | joined.T).astype(np.float64)
    paths: Floats = shortest_path(lengths * (steps + steps @ steps > 0), directed=False)
    return paths * unit


def _classical_scaling(distances: Floats, size: int) -> Floats:
    products = -0.5 * np.square(distances)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1)[:, None]
    values, directions = decompose_matrix(products, min(size, len(products)))
    return np.pad(directions.T * np.sqrt(values), ((0, 0), (0, size - len(values))))


def _unfold(places: Floats, distances: Floats) -> Floats:
    """Move landmarks towards their right distances from those within a shrinking radius in the map."""
    if not (widest := float(distances.max())):
        return places
    for radius in widest * np.geomspace(0.5, 0.05, _SWEEPS):
        apart = np.sqrt(squared_distances(places, places)) + 1e-6 * widest
        attention = np.exp(-np.minimum(apart / radius, 50.0))
        push = attention * (distances / apart - 1)
        np.fill_diagonal(push, 0.0)
        places = (
            places + (push.sum(axis=1)[:, None] * places - push @ places) / attention.sum(axis=1)[:, None]
        )
    centred: Floats = places - places.mean(axis=0)
    return centred
