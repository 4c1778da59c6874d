"""From rows to each feature's error."""

from typing import NamedTuple

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.clock import Times
from eigenstream.detection.history import TYPICAL_ERROR, History
from eigenstream.detection.normal import Normal, Standardised, view_errors
from eigenstream.detection.part import Flags, Singles
from eigenstream.detection.spread import ROW_VIEWS, VIEWS, View

ALLOWANCE = 0.7  # of the error that recurs at a time of day is forgiven
_STUCK_ERROR = 4.0


class Errors(NamedTuple):
    """Of some rows, by feature. `spreads` is rows by views by features."""

    spreads: Singles
    present: Flags | None
    errors: Singles
    smoothed: Singles
    """Over the latest rows, and less what recurs each day. This is what the score is made of."""
    pca: Floats
    autoencoder: Floats


def stream_errors(normal: Normal, history: History, values: Floats, times: Times, position: int) -> Errors:
    """The errors of rows that follow those in `history`, which moves on."""
    seen = normal.standardise(values, position)
    slots, late = normal.rhythm.slots(times.stamps), times.late if times.late.any() else None
    in_order = seen.present
    if late is not None:
        in_order = ~late[:, None] & (np.ones(values.shape, bool) if in_order is None else in_order)
    residuals = normal.row_views(seen, VIEWS, position)
    residuals[:, View.STEP], held = history.steps(seen.deviations, in_order)
    residuals[:, View.DAILY] = held if slots is None else held - normal.rhythm.level[slots] * normal.scale
    residuals[:, View.CHANGE] = history.changes(residuals[:, View.DAILY])
    spreads = normal.in_spreads(residuals)
    if late is not None:
        spreads[late, ROW_VIEWS:] = spreads[late, :ROW_VIEWS]  # what came just before is not their past
    errors = feature_errors(normal, seen, residuals, spreads)
    _add_stuck(errors, history.rests(values, in_order), normal.stuck_after)
    smoothed = history.smooth_errors(_less_allowance(normal, errors, slots), seen.present)
    return Errors(spreads, seen.present, errors, smoothed, *model_errors(normal, seen, residuals))


def feature_errors(normal: Normal, seen: Standardised, residuals: Floats, spreads: Singles) -> Singles:
    """Each reading's mean error over the views. One that is missing or excused has none."""
    errors = view_errors(spreads)
    if normal.tolerances is not None:
        errors[:, ROW_VIEWS:] *= np.abs(residuals[:, ROW_VIEWS:]) >= normal.tolerances.smallest
    means: Singles = errors.sum(axis=1)
    means *= np.float32(1 / errors.shape[1])
    if seen.excused is not None:
        means = np.where(seen.excused, np.minimum(means, np.float32(TYPICAL_ERROR)), means)
    return means if seen.present is None else means * seen.present


def model_errors(normal: Normal, seen: Standardised, residuals: Floats) -> tuple[Floats, Floats]:
    """The mean square of PCA's whitened residuals, and of the autoencoder's, over a row's readings."""
    squares = np.square(residuals[:, View.PCA : View.STEP])
    if seen.present is None:
        means = squares.sum(axis=2) / squares.shape[2]
    else:
        counts = np.maximum(seen.present.sum(axis=1, keepdims=True), 1)
        means = (squares * seen.present[:, None]).sum(axis=2) / counts
    means = np.fmin(means, 1e30)
    if normal.autoencoder is None:
        means[:, 1] = np.nan
    return means[:, 0], means[:, 1]


def _add_stuck(errors: Singles, rests: np.ndarray, stuck_after: Floats) -> None:
    if (stuck := rests > stuck_after).any():
        np.maximum(errors, stuck * np.float32(_STUCK_ERROR), out=errors)


def _less_allowance(normal: Normal, errors: Singles, slots: np.ndarray | None) -> Singles:
    if slots is None:
        return errors
    excess = np.maximum(normal.rhythm.allowance(slots) - np.float32(ALLOWANCE), 0)
    return np.maximum(errors - excess, np.minimum(errors, np.float32(TYPICAL_ERROR)))
