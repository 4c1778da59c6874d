"""From rows to each feature's error."""

from typing import NamedTuple

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.clock import Times
from eigenstream.detection.errors import errors_of, excuse
from eigenstream.detection.exact import windowed
from eigenstream.detection.history import History
from eigenstream.detection.kernel import kernel
from eigenstream.detection.normal import Normal, Standardised
from eigenstream.detection.part import Flags, Singles, some
from eigenstream.detection.spread import ROW_VIEWS, VIEWS, View

_STUCK_ERROR = 4.5
_WILD_ERRORS = np.array([[1.0], [3.5]], np.float32)  # too little where some feature is always spiking


class Errors(NamedTuple):
    """Of some rows, by feature. `spreads` is rows by views by features."""

    spreads: Singles
    present: Flags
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
    late = times.late[:, None] if some(times.late) else None
    in_order = seen.present if late is None else seen.present & ~late
    residuals = normal.row_views(seen, VIEWS, position)
    if (model := normal.waveforms) is not None:
        series = history.after_tail(normal.mean + seen.rows * normal.scale, model.window - 1)
        rebuilt = windowed(model.reconstruct, series, len(values), position)
        residuals[:, View.AUTOENCODER] = (series[-len(values) :] - rebuilt) / normal.scale
    # Coming back from far away is a change, but no fault.
    breaks = history.add_views(residuals, in_order, normal.rhythm.usual(times.stamps), normal.trust)
    if some(times.after_gap):
        breaks[times.after_gap] = True
    spreads, pastless = normal.in_spreads(residuals), history.broken(breaks, seen.offsets)
    if late is not None:
        pastless = late if pastless is None else pastless | late
    if pastless is not None:
        spreads[:, ROW_VIEWS:] = np.where(pastless[:, None], spreads[:, :ROW_VIEWS], spreads[:, ROW_VIEWS:])
    errors = feature_errors(normal, seen, residuals, spreads)
    if some(stuck := history.stuck(values, in_order, normal.stuck_after)):
        _add_stuck(errors, stuck & ~is_rate, seen)  # a counter may well stand still
    smoothed = history.smooth_errors(errors, seen.present)
    if seen.wild is not None:
        np.maximum(smoothed, seen.wild[:, None] * _WILD_ERRORS, out=smoothed)
    unusual = normal.rhythm.less_allowance(smoothed, times.stamps)
    return Errors(spreads, seen.present, errors, smoothed, unusual, *model_errors(normal, seen, residuals))


def row_errors(normal: Normal, values: Floats) -> tuple[Singles, Floats, Floats]:
    """The errors of rows that are each taken by themselves: by feature, and of the two models."""
    seen = normal.standardise(values)
    residuals = normal.row_views(seen, ROW_VIEWS)
    errors = feature_errors(normal, seen, residuals, normal.row_spreads(residuals))
    return errors, *model_errors(normal, seen, residuals)


def feature_errors(normal: Normal, seen: Standardised, residuals: Singles, spreads: Singles) -> Singles:
    """Each reading's errors. One that is missing has none, and one that a rule excuses no more than usual."""
    if normal.rules.excuses_some:
        spreads = spreads.copy()
        spreads[:, ROW_VIEWS:] *= np.abs(residuals[:, ROW_VIEWS:]) >= normal.rules.smallest / normal.scale
    errors = errors_of(spreads)
    if seen.excused is not None:
        errors = np.where(seen.excused[:, None], excuse(errors), errors)
    return errors if seen.is_whole else errors * seen.present[:, None]


def model_errors(normal: Normal, seen: Standardised, residuals: Singles) -> tuple[Floats, Floats]:
    """The mean square of PCA's scaled residuals, and of the autoencoder's, over a row's readings."""
    means = np.empty((2, len(residuals)))
    _mean_squares(residuals, seen.present, means)
    if normal.network.model is None and normal.waveforms is None:
        means[1] = np.nan
    return means[0], means[1]


@kernel
def _mean_squares(residuals: Singles, present: Flags, means: Floats) -> None:
    for row in range(len(residuals)):
        count, pca, autoencoder = 0, np.float32(0), np.float32(0)
        for feature in range(present.shape[1]):
            if present[row, feature]:
                count += 1
                pca += residuals[row, View.PCA.value, feature] ** 2
                autoencoder += residuals[row, View.AUTOENCODER.value, feature] ** 2
        means[0, row] = np.fmin(pca / max(count, 1), 1e30)
        means[1, row] = np.fmin(autoencoder / max(count, 1), 1e30)


def _add_stuck(errors: Singles, stuck: Flags, seen: Standardised) -> None:
    if seen.offsets is not None:
        stuck &= ~seen.offsets.any(axis=1, keepdims=True)  # a machine that is off may well read the same
    np.maximum(errors, stuck[:, None] * np.float32(_STUCK_ERROR), out=errors)
