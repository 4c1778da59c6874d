"""From rows to each feature's error."""

from typing import NamedTuple

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.clock import Times
from eigenstream.detection.errors import errors_of, excuse
from eigenstream.detection.exact import windowed
from eigenstream.detection.history import History
from eigenstream.detection.normal import Normal, Standardised
from eigenstream.detection.part import Flags, Singles
from eigenstream.detection.spread import ROW_VIEWS, STANDARDISED, VIEWS, View

_STUCK_ERROR = 4.5
_WILD_ERRORS = np.array([[1.0], [3.5]], np.float32)  # too little where some feature is always spiking
_AWAY = 3.0  # standard deviations


class Errors(NamedTuple):
    """Of some rows, by feature. `spreads` is rows by views by features."""

    spreads: Singles
    present: Flags | None
    errors: Singles
    smoothed: Singles
    """Over the latest rows."""
    unusual: Singles
    """That, less what recurs each day. This is what the score is made of."""
    pca: Floats
    autoencoder: Floats


def stream_errors(
    normal: Normal, history: History, values: Floats, is_rate: Flags, times: Times, position: int
) -> Errors:
    """The errors of rows that follow those in `history`, which moves on."""
    seen = normal.standardise(values, position)
    slots, late = normal.rhythm.slots(times.stamps), times.late if times.late.any() else None
    in_order = seen.present
    if late is not None:
        in_order = ~late[:, None] & (np.ones(values.shape, bool) if in_order is None else in_order)
    residuals = normal.row_views(seen, VIEWS, position)
    if (model := normal.waveforms) is not None:
        series = history.after_tail(normal.mean + seen.rows * normal.scale, model.window - 1)
        rebuilt = windowed(model.reconstruct, series, len(values), position)
        residuals[:, View.AUTOENCODER] = (series[-len(values) :] - rebuilt) / normal.scale
    residuals[:, View.STEP], held = history.steps(seen.rows, in_order)
    rhythm = 0.0 if slots is None else normal.rhythm.level[slots]
    unseasonal = held - rhythm
    trends = history.trends(unseasonal)
    residuals[:, View.CHANGE] = unseasonal - trends
    residuals[:, View.FORECAST] = held - normal.trust[0] * trends - normal.trust[1] * rhythm
    spreads = normal.in_spreads(residuals)
    pastless = history.broken(times.after_gap[:, None] | _is_back(unseasonal, trends), seen.offsets)
    if late is not None:
        pastless = late[:, None] if pastless is None else pastless | late[:, None]
    if pastless is not None:
        spreads[:, ROW_VIEWS:] = np.where(pastless[:, None], spreads[:, :ROW_VIEWS], spreads[:, ROW_VIEWS:])
    errors = feature_errors(normal, seen, residuals, spreads)
    if (stuck := history.rests(values, in_order) > normal.stuck_after).any():
        _add_stuck(errors, stuck & ~is_rate, seen)  # a counter may well stand still
    smoothed = history.smooth_errors(errors, seen.present)
    if seen.wild is not None:
        np.maximum(smoothed, seen.wild[:, None] * _WILD_ERRORS, out=smoothed)
    unusual = _less_allowance(normal, smoothed, slots)
    return Errors(spreads, seen.present, errors, smoothed, unusual, *model_errors(normal, seen, residuals))


def _is_back(deviations: Singles, trends: Singles) -> Flags:
    """The readings that have come back from far away, which is a change but no fault."""
    away = np.abs(trends)
    back: Flags = (away > _AWAY) & (away > 2 * np.abs(deviations))
    return back


def row_errors(normal: Normal, values: Floats) -> tuple[Singles, Floats, Floats]:
    """The errors of rows that are each taken by themselves: by feature, and of the two models."""
    seen = normal.standardise(values)
    residuals = normal.row_views(seen, ROW_VIEWS)
    errors = feature_errors(normal, seen, residuals, normal.row_spreads(residuals))
    return errors, *model_errors(normal, seen, residuals)


def feature_errors(normal: Normal, seen: Standardised, residuals: Singles, spreads: Singles) -> Singles:
    """Each reading's errors. One that is missing has none, and one that a rule excuses no more than usual."""
    if normal.tolerances is not None:
        spreads = spreads.copy()
        spreads[:, ROW_VIEWS:] *= (
            np.abs(residuals[:, ROW_VIEWS:]) >= normal.tolerances.smallest / normal.scale
        )
    errors = errors_of(spreads)
    if seen.excused is not None:
        errors = np.where(seen.excused[:, None], excuse(errors), errors)
    return errors if seen.present is None else errors * seen.present[:, None]


def model_errors(normal: Normal, seen: Standardised, residuals: Singles) -> tuple[Floats, Floats]:
    """The mean square of PCA's scaled residuals, and of the autoencoder's, over a row's readings."""
    squares = np.square(residuals[:, STANDARDISED])
    if seen.present is None:
        means = squares.sum(axis=2) / squares.shape[2]
    else:
        counts = np.maximum(seen.present.sum(axis=1, keepdims=True), 1)
        means = (squares * seen.present[:, None]).sum(axis=2) / counts
    means = np.fmin(means, 1e30, dtype=np.float64)
    if normal.network.model is None and normal.waveforms is None:
        means[:, 1] = np.nan
    return means[:, 0], means[:, 1]


def _add_stuck(errors: Singles, stuck: Flags, seen: Standardised) -> None:
    if seen.offsets is not None:
        stuck &= ~seen.offsets.any(axis=1, keepdims=True)  # a machine that is off may well read the same
    np.maximum(errors, stuck[:, None] * np.float32(_STUCK_ERROR), out=errors)


def _less_allowance(normal: Normal, errors: Singles, slots: np.ndarray | None) -> Singles:
    if slots is None or not (excess := normal.rhythm.allowance(slots)).any():
        return errors
    rest: Singles = np.maximum(errors - excess, excuse(errors))
    return rest
