"""How a stream's idea of normal is founded, updated block by block, and changed by an operator."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.block import Block
from eigenstream.detection.components import Components
from eigenstream.detection.habits import Habits
from eigenstream.detection.normal import KNEE, PARTS, Normal
from eigenstream.detection.part import Flags, Singles
from eigenstream.detection.settings import Settings
from eigenstream.detection.spread import STANDARDISED, VIEWS, Spread, View
from eigenstream.models.arrays import Indices, take_features
from eigenstream.models.autoencoder import Autoencoder

MOST_INFLUENCE = 0.05  # the share by which one reading may raise a variance
_LEAST_LIMIT = 4.0  # standard deviations that are always learned in full
_PRIOR_WEIGHT = 16.0
_REPLAY_ROWS = 128
_HELD_OUT_ROWS = 32
_HELD_OUT_MEMORY = 0.9


def found(features: tuple[str, ...], values: Floats, settings: Settings) -> Normal:
    """A first idea of normal, from a stream's first rows."""
    values = _tamed(values) if settings.robust else values
    mean, variance = _moments(values)
    normal = Normal(features, Components.empty(len(features), settings), settings)
    rows = np.where(np.isnan(values), mean, values)
    normal.components.covariance.update(rows)
    normal.habits, normal.spread = _first_impressions(values, variance)
    normal.rows_learned = len(rows)
    rescale(normal)
    configure(normal, settings)
    _train(normal, rows, normal.standardise(values).rows)
    return normal


def _tamed(values: Floats) -> Floats:
    """Pull each feature's highest and lowest reading to within the range of the others, each way."""
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    low, high = np.take_along_axis(ordered, np.array([np.minimum(1, count - 1), count - 2]).clip(0), axis=0)
    return np.where(count > 3, values.clip(2 * low - high, 2 * high - low), values)


def _moments(values: Floats) -> tuple[Floats, Floats]:
    """Each feature's mean and variance, or 0 if it has no reading. Exact for a constant."""
    count = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    origin = np.nan_to_num(np.fmax.reduce(values, axis=0))
    mean = origin + np.nansum(values - origin, axis=0) / count
    return mean, np.nansum(np.square(values - mean), axis=0) / count


def _first_impressions(values: Floats, variance: Floats) -> tuple[Habits, Spread]:
    habits, spread = Habits(len(variance)), Spread(len(variance))
    habits.learn(values, 1.0, np.inf)
    habits.note_rests(habits.readings / (habits.moves + 1), 1.0)
    spread.weight = np.minimum(habits.readings, _PRIOR_WEIGHT)
    spread.variance = np.tile(variance, (VIEWS, 1))
    spread.variance[STANDARDISED] = 1.0
    return habits, spread


def rescale(normal: Normal, mean: Floats | None = None) -> None:
    """Take the scale and the components afresh. `mean` is the one that held until now, if it has moved."""
    covariance, habits = normal.components.covariance, normal.habits
    # The covariance takes estimates for readings, and a newcomer's first variance for all that went before.
    variance = np.where(habits.readings < 0.9 * habits.rows.max(), normal.spread.variance[View.LEVEL], 0.0)
    scale = np.maximum(np.sqrt(np.maximum(covariance.variance, variance)), habits.least_scale(normal.mean))
    normal.components.decompose(scale, normal.settings)
    normal.rhythm.rebase(normal.scale / scale, 0.0 * scale if mean is None else (mean - normal.mean) / scale)
    normal.scale = scale
    normal.prepare()


def configure(normal: Normal, settings: Settings) -> None:
    """Bring the models in line with the settings."""
    before, normal.settings = normal.settings, settings
    if (before.pca_solver, before.pca_components) != (settings.pca_solver, settings.pca_components):
        normal.components.convert(len(normal.features), normal.scale, settings)
        normal.components.decompose(normal.scale, settings)
    if not settings.use_autoencoder or before.autoencoder != settings.autoencoder:
        if normal.autoencoder is not None:
            _doubt_autoencoder(normal)
        normal.autoencoder, normal.held_out = None, normal.held_out * [[1], [0]]
    normal.extras.configure(settings.models, normal.features, settings.half_life_rows)
    normal.prepare()


def _doubt_autoencoder(normal: Normal) -> None:
    """Another network will make other errors, so its view starts wide."""
    spread, is_view = normal.spread, (np.arange(VIEWS) == View.AUTOENCODER)[:, None]
    spread.mean, spread.variance = (
        np.where(is_view, 0.0, spread.mean),
        np.where(is_view, 1.0, spread.variance),
    )


def limit(weight: Floats | float, settings: Settings) -> Floats:
    """The standard deviations beyond which a reading is learned as if it were no farther."""
    return np.maximum(np.sqrt(MOST_INFLUENCE * weight), _LEAST_LIMIT) if settings.robust else np.array(1e4)


def learn(normal: Normal, block: Block, rests: Floats) -> None:
    """Learn a block whose rows were scored by this very model."""
    settings, healthy = normal.settings, block.marks[:, Block.HEALTHY]
    seen = normal.standardise(block.values)
    present = np.ones(seen.rows.shape, bool) if seen.present is None else seen.present
    dated = block.marks[:, Block.BRIEF] & ~block.marks[:, Block.LATE] & ~np.isnan(block.stamps)
    errors = block.errors[dated].astype(np.float32)
    normal.rhythm.learn(block.stamps[dated], seen.rows[dated], (present & healthy[:, None])[dated], errors)
    if not (count := int(healthy.sum())):
        return
    decay = 1.0 if settings.half_life_rows is None else 0.5 ** (count / settings.half_life_rows)
    mean, covariance = normal.mean, normal.components.covariance
    values = (block.values if seen.offsets is None else block.values - seen.offsets)[healthy]
    rows = (
        values
        if seen.present is None
        else np.where(present[healthy], values, mean + seen.deviations[healthy])
    )
    reach = limit(covariance.weight, settings) * normal.scale if settings.robust else np.inf
    rows = np.minimum(np.maximum(rows, mean - reach), mean + reach)
    _measure_models(normal, seen.rows[healthy][:: -(-count // _HELD_OUT_ROWS)])
    covariance.update(rows, None, decay, normal.scale)
    # What a young model got wrong says little about a grown one, so early rows fade faster.
    fading = decay * (normal.rows_learned / (normal.rows_learned + count))
    normal.rows_learned += count
    normal.habits.learn(values, decay, reach)
    normal.habits.note_rests(rests, decay)
    normal.threshold.learn(block.measures[healthy].T, fading)
    _learn_spread(normal, block, fading)
    _train(normal, rows, seen.rows[healthy])
    rescale(normal, mean)


def _learn_spread(normal: Normal, block: Block, decay: float) -> None:
    mean, square = block.sums / np.maximum(block.counts, 1)
    variance = np.maximum(square - mean**2, 0.0) / normal.gain**2
    normal.spread.merge(block.counts.astype(float), normal.spread.mean + mean / normal.gain, variance, decay)


def _train(normal: Normal, rows: Floats, standardised: Singles) -> None:
    normal.extras.learn(rows)
    if not normal.settings.use_autoencoder:
        return
    network = normal.autoencoder or _new_autoencoder(len(normal.features), normal.settings)
    steps = normal.settings.autoencoder.steps
    network.steps = _steps(network.n_samples_seen_ if network.is_fitted else 0) if steps is None else steps
    network.half_life = normal.settings.half_life_rows
    network.learn(standardised.astype(np.float64))
    normal.autoencoder = network


def _steps(rows_learned: int) -> int:
    """A training step costs as much as scoring a hundred rows, so a grown network gets few."""
    return 4 if rows_learned < 4096 else 1


def _new_autoencoder(width: int, settings: Settings) -> Autoencoder:
    options = settings.autoencoder
    chosen = {"binary_features": (), "standardize": False}  # it is given standardised rows
    if settings.models.autoencoder is None:
        chosen["buffer_size"] = _REPLAY_ROWS
    if options.n_components and not any(
        [options.noise, options.masking, options.sparsity, options.contraction]
    ):
        chosen["n_components"] = min(options.n_components, max(width - 1, 1))
    return Autoencoder(**options.model_dump() | chosen)


def _measure_models(normal: Normal, rows: Singles) -> None:
    def pca_error(size: int) -> float:
        directions = normal.components.spectrum.directions[:size]
        return float(np.square(rows - rows @ directions.T @ directions).sum())

    sums = np.zeros((2, 3))
    sums[0] = rows.size, *[pca_error(normal.components.served(normal.settings))] * 2
    if (network := normal.autoencoder) is not None:
        sums[1] = (
            rows.size,
            np.square(rows - network.reconstruct(rows)).sum(),
            pca_error(network.n_components_),
        )
    normal.held_out = _HELD_OUT_MEMORY * normal.held_out + np.fmin(sums, 1e30)


def rearrange(normal: Normal, features: tuple[str, ...], source: Indices, values: Floats) -> None:
    """Keep the features in `source`, and where that is -1 take in those whose first rows are `values`."""
    new = source < 0
    values = _tamed(values) if normal.settings.robust and len(values) else values
    placed = take_features(values, np.where(new, new.cumsum() - 1, -1), np.nan) if new.any() else None
    mean, variance = np.zeros((2, len(source))) if placed is None else _moments(placed)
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
    if normal.autoencoder is not None:
        normal.autoencoder.select_features(source)
    normal.extras.configure(normal.settings.models, features, normal.settings.half_life_rows)
    rescale(normal)


def offset_of(normal: Normal, values: Floats) -> Floats:
    """How far these rows are from the usual state, in the few features that it takes to explain them."""
    deviations = np.nan_to_num(
        np.ma.median(np.ma.masked_invalid(values - normal.mean), axis=0).filled(np.nan)
    )
    row = np.clip(deviations / normal.scale, -1e6, 1e6)[None]
    absent = np.isnan(values).all(axis=0)[None]
    moved = np.zeros_like(absent)
    for _ in range(64):
        explained = normal.subspace.fill(row, moved | absent, steps=8)
        surprise = (
            np.square(normal.subspace.surprise(explained)) * normal.subspace.stiffness * ~(moved | absent)
        )
        if surprise.max() < (KNEE / 2) ** 2:
            break
        moved |= surprise >= 0.7 * surprise.max()
    offset: Floats = np.where(moved, deviations - explained * normal.scale, 0.0)[0]
    return offset


def adopt(normal: Normal, values: Floats, resting: Flags) -> None:
    """Make the state of these rows the usual one. The state that was usual stays normal too, as a mode."""
    normal.habits.allow_rest(resting)
    if normal.settings.robust:
        offset = offset_of(normal, values)
        if offset.any():
            normal.components.move(offset)
            normal.modes.move_to(offset, normal.scale)
            normal.prepare()
    # What an offset does not explain, such as more noise, widens the views that see it.
    seen = normal.standardise(values)
    residuals = normal.row_views(seen, VIEWS)
    residuals[:, View.STEP] = np.diff(seen.deviations, axis=0, prepend=seen.deviations[:1])
    residuals[:, View.CHANGE] = seen.deviations - seen.deviations.mean(axis=0)
    residuals[:, View.DAILY] = seen.deviations
    squares = np.square(residuals - normal.spread.mean).mean(axis=0)
    wide = squares * normal.gain**2 > 2.0
    normal.spread.variance = np.where(
        wide, np.maximum(squares, normal.spread.variance), normal.spread.variance
    )
    normal.prepare()
