"""What a reading should have been, for explanations."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.errors import KNEE
from eigenstream.detection.exact import Array, tiled
from eigenstream.detection.normal import Normal
from eigenstream.detection.part import Flags, Singles
from eigenstream.detection.spread import View

_FAR = 4.0  # standard deviations
_MOST_HUNTS = 3
_CURVE_STEPS = 4
_CURVED = 0.3  # of the error that the components leave


def own_share(normal: Normal, observed: Floats, expected: Floats) -> Floats:
    """How much of each reading's error is its own. A broken neighbour leaves it near its expected value."""
    slack = np.where(_curved(normal), 1 / normal.gain[View.AUTOENCODER], _linear_slack(normal)) * normal.scale
    squares: Floats = np.square(np.nan_to_num((observed - expected) / slack).clip(-1e4, 1e4))
    return squares / (squares + KNEE**2)


def _linear_slack(normal: Normal) -> Floats:
    return np.asarray(1 / (normal.gain[View.PCA] * np.sqrt(normal.subspace.stiffness)))


def _curved(normal: Normal) -> Flags:
    """The features that the network explains far better than the components do."""
    is_dense = normal.network.model is not None and normal.waveforms is None
    return np.asarray((1 / normal.gain[View.AUTOENCODER] < _CURVED * _linear_slack(normal)) & is_dense)


def expect(
    normal: Normal,
    values: Floats,
    doubted: Flags | bool = False,
    usual: Array | float = 0.0,
    position: int = 0,
) -> Floats:
    """What each reading should have been, by its `usual` level and the others that are not `doubted`."""
    seen = normal.standardise(values, position)
    rows = (seen.rows - usual).astype(np.float32)
    suspects = np.isnan(values) | doubted | (np.abs(rows) > _FAR)
    filled = normal.fill(rows, suspects, position)
    for _ in range(_MOST_HUNTS):
        # A broken reading makes its neighbours look wrong too, so only the worst is set aside at a time.
        surprise = np.square(tiled(normal.subspace.scaled_surprise, filled, position))
        if not (worst := surprise >= np.maximum(surprise.max(axis=1, keepdims=True), KNEE**2)).any():
            break
        suspects |= worst
        filled = normal.fill(rows, suspects, position)
    rows = filled - tiled(normal.subspace.surprise, filled, position) + usual
    if (curved := _curved(normal)).any():
        rows = np.where(
            curved, _along_curves(normal, curved, (filled + usual).astype(np.float32), rows, position), rows
        )
    expected: Floats = normal.mean + rows * normal.scale
    return expected if seen.offsets is None else expected + seen.offsets


def _along_curves(normal: Normal, curved: Flags, rows: Singles, guesses: Array, position: int) -> Array:
    """Let the network move the curved features from these guesses to where the others put them."""
    for _ in range(_CURVE_STEPS):
        guesses = tiled(normal.reconstruct, np.where(curved, guesses.astype(np.float32), rows), position)
    return guesses
