"""Each reading's two errors: the mean over its views, and that of the worst view that needs only the row.

Errors are arrays of rows by these two by features.
"""

import numpy as np

from eigenstream.detection.kernel import kernel
from eigenstream.detection.part import Singles
from eigenstream.detection.spread import ROW_VIEWS, STANDARDISED

MEAN, WORST = 0, 1
TYPICAL = np.array([[0.035], [0.16]], np.float32)
KNEE = 3.0  # errors are squares up to about this many standard deviations, and logarithms beyond
_FAINT = np.float32(0.3)  # correlated features stray a little all at once, so errors under this count less
_WEIGHTS = np.array([0.2, 0.1, 0.1, 0.2, 0.2, 0.2], np.float32)
_ROW_WEIGHTS = _WEIGHTS[:ROW_VIEWS] / _WEIGHTS[:ROW_VIEWS].sum()


def errors_of(spreads: Singles) -> Singles:
    """From rows by views by features, in standard deviations. No one far reading can drown the rest."""
    by_view = np.empty_like(spreads)
    _square_past_knee(spreads.reshape(-1), by_view.reshape(-1))
    np.log(by_view, out=by_view)  # NumPy's is several times as fast as a kernel's
    errors = np.zeros((len(spreads), 2, spreads.shape[2]), np.float32)
    _join_views(by_view, _ROW_WEIGHTS if spreads.shape[1] == ROW_VIEWS else _WEIGHTS, errors)
    return errors


@kernel
def _square_past_knee(spreads: Singles, squares: Singles) -> None:
    for cell in range(len(spreads)):
        squares[cell] = spreads[cell] * spreads[cell] * np.float32(KNEE**-2) + np.float32(1)


@kernel
def _join_views(by_view: Singles, weights: Singles, errors: Singles) -> None:
    count, views, width = by_view.shape
    for row in range(count):
        for view in range(views):
            weight = weights[view]
            for feature in range(width):
                error = by_view[row, view, feature]
                errors[row, MEAN, feature] += error * (error / (error + _FAINT)) * weight
        for feature in range(width):
            worst = errors[row, MEAN, feature]
            for view in range(ROW_VIEWS):
                worst = max(worst, by_view[row, view, feature])
            errors[row, WORST, feature] = worst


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
