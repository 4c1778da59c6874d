"""How a stream's idea of normal is founded, updated block by block, and fitted to new settings or features."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.block import Block
from eigenstream.detection.components import Components
from eigenstream.detection.exact import hold
from eigenstream.detection.habits import Habits
from eigenstream.detection.history import History
from eigenstream.detection.network import Network
from eigenstream.detection.normal import FARTHEST, PARTS, WAVEFORMS, Normal, Standardised, limit
from eigenstream.detection.part import Singles
from eigenstream.detection.settings import Settings
from eigenstream.detection.spread import STANDARDISED, VIEWS, Spread, View
from eigenstream.models.arrays import Indices, take_features

PRIOR_WEIGHT = 16.0
_STEPS_IN_A_TREND = 10
_REFIT_ROWS = 8192  # decomposing and training cost more than all else, so a grown model seldom does
_SPIKE_ROWS = 4
_HELD_OUT_ROWS = 32
_HELD_OUT_MEMORY = 0.9


def found(features: tuple[str, ...], values: Floats, settings: Settings) -> Normal:
    """A first idea of normal, from a stream's first rows."""
    values = _tamed(values) if settings.robust else values
    mean, variance = moments(values)
    normal = Normal(features, Components.empty(len(features), settings), settings)
    rows = np.where(np.isnan(values), mean, values)
    normal.components.covariance.update(rows)
    normal.habits, normal.spread = _first_impressions(values, variance)
    normal.rows_learned = len(rows)
    rescale(normal)
    configure(normal, settings)
    normal.extras.learn(rows)
    _train(normal, normal.standardise(values).rows)
    normal.prepare()
    return normal


def _tamed(values: Floats) -> Floats:
    """Pull each feature's highest and lowest reading to within the range of the others, each way."""
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    low, high = np.take_along_axis(ordered, np.array([np.minimum(1, count - 1), count - 2]).clip(0), axis=0)
    return np.where(count > 3, values.clip(2 * low - high, 2 * high - low), values)


def moments(values: Floats) -> tuple[Floats, Floats]:
    """Each feature's mean and variance, or 0 if it has no reading. Exact for a constant."""
    count = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    origin = np.nan_to_num(np.fmax.reduce(values, axis=0))
    mean = origin + np.nansum(values - origin, axis=0) / count
    return mean, np.nansum(np.square(values - mean), axis=0) / count


def _first_impressions(values: Floats, variance: Floats) -> tuple[Habits, Spread]:
    habits, spread = Habits(len(variance)), Spread(len(variance))
    habits.learn(values, 1.0)
    history = History(len(variance))
    history.stuck(np.ascontiguousarray(values), ~np.isnan(values, order="C"), np.zeros(len(variance)))
    habits.note_rests(history.longest_rest.astype(float), 1.0)
    spread.weight = np.tile(np.minimum(habits.readings, PRIOR_WEIGHT), (VIEWS, 1))
    spread.variance = np.tile(variance, (VIEWS, 1))
    spread.variance[STANDARDISED] = 1.0
    # A smooth feature's steps are far smaller than its range, and too wide a first guess would linger.
    steps = moments(np.diff(hold(values, ~np.isnan(values), values[0]), axis=0))[1] / habits.presence
    spread.variance[View.STEP] = steps
    spread.variance[View.CHANGE :] = np.minimum(variance, _STEPS_IN_A_TREND * steps)
    return habits, spread


def rescale(normal: Normal) -> None:
    """Take the scale and the components afresh."""
    covariance, habits = normal.components.covariance, normal.habits
    # The covariance takes estimates for readings, and a newcomer's first variance for all that went before.
    variance = np.where(habits.readings < 0.9 * habits.rows.max(), normal.spread.variance[View.LEVEL], 0.0)
    scale = np.maximum(np.sqrt(np.maximum(covariance.variance, variance)), habits.least_scale(normal.mean))
    normal.components.decompose(scale, normal.settings)
    normal.rhythm.rebase(normal.scale / scale, np.zeros_like(scale))
    normal.scale, normal.refitted_at = scale, normal.rows_learned


def configure(normal: Normal, settings: Settings) -> None:
    """Bring the models in line with the settings."""
    before, normal.settings = normal.settings, settings
    if (before.pca_solver, before.pca_components) != (settings.pca_solver, settings.pca_components):
        normal.components.convert(len(normal.features), normal.scale, settings)
        normal.components.decompose(normal.scale, settings)
    if not settings.use_autoencoder or before.models.autoencoder != settings.models.autoencoder:
        if normal.network.model is not None:
            _doubt_autoencoder(normal)
        normal.network, normal.held_out = Network(), normal.held_out * [[1], [0]]
    if before.models.conv_autoencoder != settings.models.conv_autoencoder:
        _doubt_autoencoder(normal)
    normal.extras.configure(settings.models, normal.features, settings.half_life_rows)
    normal.prepare()


def _doubt_autoencoder(normal: Normal) -> None:
    """Another network will make other errors, so its view starts wide."""
    spread, is_view = normal.spread, (np.arange(VIEWS) == View.AUTOENCODER)[:, None]
    spread.mean = np.where(is_view, 0.0, spread.mean)
    spread.variance = np.where(is_view, 1.0, spread.variance)
    spread.weight = np.where(is_view, np.minimum(spread.weight, PRIOR_WEIGHT), spread.weight)


def learn(normal: Normal, block: Block, rests: Floats) -> None:
    """Learn a block whose rows were scored by this very model."""
    seen = normal.standardise(block.values)
    rhythm, is_healthy = normal.rhythm.usual(block.stamps), block.marks[:, Block.HEALTHY].copy()
    count = int(np.count_nonzero(is_healthy))
    healthy = slice(None) if count == len(is_healthy) else is_healthy
    # A burst's errors count, or it could never become known. Those of an incident that lasts do not.
    stamps = np.where(block.marks[:, Block.BRIEF] & ~block.marks[:, Block.LATE], block.stamps, np.nan)
    counted = seen.present if count == len(is_healthy) else seen.present & is_healthy[:, None]
    normal.rhythm.learn(stamps, seen.rows, counted, block.excess)
    if not count:
        return
    half_life, mean = normal.settings.half_life_rows, normal.mean
    decay = 1.0 if half_life is None else 0.5 ** (count / half_life)
    values = block.values if seen.offsets is None else block.values - seen.offsets
    rows = _complete(normal, values, seen)[healthy]
    normal.components.covariance.update(rows, None, decay, normal.scale)
    # What a young model got wrong says little about a grown one, so early rows fade faster.
    fading = decay * (normal.rows_learned / (normal.rows_learned + count))
    normal.rows_learned += count
    normal.forecast.learn(seen.rows, rhythm, is_healthy, block.trend, decay)
    normal.habits.learn(values[healthy], decay)
    normal.habits.note_rests(np.minimum(rests, normal.stuck_after / 2), decay)  # a fault may well come back
    strays = values if len(values) - count <= _SPIKE_ROWS else values[healthy]
    normal.habits.note_reach(strays, mean, normal.scale, decay)
    normal.threshold.learn(block.measures[healthy], fading)
    decays = np.full(VIEWS, decay)
    decays[STANDARDISED] = fading, fading**4 / decay**3  # the network goes on improving for longer
    normal.spread.merge(block.counts, block.sums, normal.gain, decays)
    normal.extras.learn(rows)
    if normal.waveforms is None and WAVEFORMS in normal.extras.fitted:
        _doubt_autoencoder(normal)
    normal.rhythm.rebase(np.ones_like(mean), (mean - normal.mean) / normal.scale)
    interval = min(normal.rows_learned / 9, _REFIT_ROWS, (half_life or np.inf) / 2)
    if normal.rows_learned - normal.refitted_at >= interval:
        _measure_models(normal, seen.rows[healthy][:: -(-count // _HELD_OUT_ROWS)])
        _train(normal, seen.rows[healthy])
        rescale(normal)


def _complete(normal: Normal, values: Floats, seen: Standardised) -> Floats:
    """The rows with estimates for missing readings, and wild ones pulled in."""
    rows = values if seen.is_whole else np.where(seen.present, values, normal.mean + seen.rows * normal.scale)
    most = limit(normal.components.covariance.weight, normal.settings)
    if not normal.settings.robust or np.abs(seen.rows).max() < min(most, FARTHEST):
        return rows
    return rows.clip(normal.mean - most * normal.scale, normal.mean + most * normal.scale)


def _train(normal: Normal, rows: Singles) -> None:
    if normal.settings.use_autoencoder and normal.network.model is None:
        normal.network.start(normal.features, normal.settings)
        _doubt_autoencoder(normal)
    normal.network.train(rows, normal.mean, normal.scale, normal.settings)


def _measure_models(normal: Normal, rows: Singles) -> None:
    def pca_error(size: int) -> float:
        directions = normal.components.spectrum.directions[:size]
        return float(np.square(rows - rows @ directions.T @ directions).sum())

    sums = np.zeros((2, 3))
    sums[0] = rows.size, *[pca_error(normal.components.served(normal.settings))] * 2
    if (network := normal.network.model) is not None:
        sums[1] = (
            rows.size,
            np.square(rows - normal.reconstruct(rows)).sum(),
            pca_error(network.n_components_),
        )
    normal.held_out = _HELD_OUT_MEMORY * normal.held_out + np.fmin(sums, 1e30)


def rearrange(normal: Normal, features: tuple[str, ...], source: Indices, values: Floats) -> None:
    """Keep the features in `source`, and where that is -1 take in those whose first rows are `values`."""
    new = source < 0
    values = _tamed(values) if normal.settings.robust and len(values) else values
    placed = take_features(values, np.where(new, new.cumsum() - 1, -1), np.nan) if new.any() else None
    mean, variance = np.zeros((2, len(source))) if placed is None else moments(placed)
    normal.components.convert(len(source), normal.scale, normal.settings)
    normal.components.select(source, mean, variance)
    normal.features, normal.scale = features, take_features(normal.scale, source, 1.0)
    for name in PARTS:
        setattr(normal, name, getattr(normal, name).select(source))
    if placed is not None:
        for part, first in zip(
            (normal.habits, normal.spread), _first_impressions(placed, variance), strict=True
        ):
            part.take(first, new)
    if normal.network.model is not None:
        normal.network.model.select_features(source)
    normal.extras.configure(normal.settings.models, features, normal.settings.half_life_rows)
    rescale(normal)
    normal.prepare()
