"""Each reading's two errors: the mean over its views, and that of the worst view that needs only the row.

Errors are arrays of rows by these two by features.
"""

import numpy as np

from eigenstream.detection.part import Singles
from eigenstream.detection.spread import ROW_VIEWS, STANDARDISED

MEAN, WORST = 0, 1
TYPICAL = np.array([[0.035], [0.16]], np.float32)
KNEE = 3.0  # errors are squares up to about this many standard deviations, and logarithms beyond
_FAINT = np.float32(0.3)  # correlated features stray a little all at once, so errors under this count less
_WEIGHTS = np.array([[2], [1], [1], [2], [2], [2]], np.float32) / 10
_ROW_WEIGHTS = _WEIGHTS[:ROW_VIEWS] / _WEIGHTS[:ROW_VIEWS].sum()


def errors_of(spreads: Singles) -> Singles:
    """From rows by views by features, in standard deviations. No one far reading can drown the rest."""
    by_view = np.square(spreads)
    by_view *= np.float32(KNEE**-2)
    by_view += np.float32(1)
    np.log(by_view, out=by_view)
    errors = np.empty((len(spreads), 2, spreads.shape[2]), np.float32)
    by_view[:, :ROW_VIEWS].max(axis=1, out=errors[:, WORST])
    by_view *= by_view / (by_view + _FAINT)
    by_view *= _ROW_WEIGHTS if spreads.shape[1] == ROW_VIEWS else _WEIGHTS
    by_view.sum(axis=1, out=errors[:, MEAN])
    np.maximum(errors[:, WORST], errors[:, MEAN], out=errors[:, WORST])
    return errors


def undisturbed(errors: Singles) -> Singles:
    """Roughly each reading's error in the views that no other reading can disturb."""
    rest: Singles = errors[:, MEAN] - _WEIGHTS[STANDARDISED].sum() * errors[:, WORST]
    return rest


def distance(errors: Singles) -> Singles:
    """The standard deviations that give these errors."""
    return np.float32(KNEE) * np.sqrt(np.exp(errors) - np.float32(1))


def beyond(errors: Singles, base: Singles) -> Singles:
    """The errors of the part of each distance that lies past the base's."""
    past: Singles = np.maximum(distance(errors) - distance(base), 0) / np.float32(KNEE)
    return np.log(np.square(past) + np.float32(1))


def excuse(errors: Singles) -> Singles:
    return np.minimum(errors, TYPICAL)
