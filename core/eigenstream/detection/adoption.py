"""Taking the state of an incident as normal."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.errors import KNEE
from eigenstream.detection.features import medians, unread
from eigenstream.detection.learning import PRIOR_WEIGHT, moments, rearrange
from eigenstream.detection.normal import Normal
from eigenstream.detection.part import Flags
from eigenstream.detection.spread import ROW_VIEWS, VIEWS, View, view_units

_ONSET_REVIEWS = 4  # in which a new state is still on its way
_OUTGROWN = 10.0  # standard deviations by which half of the readings stray from their median


def _centre(deviations: Floats, scale: Floats) -> Floats:
    """The mean of the rows nearest the median. Medians alone would not keep the features' relations."""
    distances = np.nansum(np.abs(deviations - medians(deviations)) / scale, axis=1)
    return moments(deviations[distances <= np.quantile(distances, 0.75)])[0]


def offset_of(normal: Normal, values: Floats) -> Floats:
    """How far these rows are from the usual state, in the few features that it takes to explain them."""
    deviations = _centre(values - normal.mean, normal.scale)
    row = np.clip(deviations / normal.scale, -1e6, 1e6)[None]
    absent = unread(values.T)[None]
    moved = np.zeros_like(absent)
    for _ in range(64):
        explained = normal.subspace.fill(row, moved | absent, steps=8)
        surprise = np.square(normal.subspace.scaled_surprise(explained)) * ~(moved | absent)
        if surprise.max() < (KNEE / 2) ** 2:
            break
        moved |= surprise >= 0.7 * surprise.max()
    offset: Floats = np.where(moved, deviations - explained * normal.scale, 0.0)[0]
    return offset


def _meet_anew_if_outgrown(normal: Normal, values: Floats) -> None:
    """Readings are bounded by their scale, so one that is far too small would take days to catch up."""
    outgrown = medians(np.abs(values - medians(values))) > _OUTGROWN * normal.scale
    if outgrown.any():
        source = np.where(outgrown, -1, np.arange(len(outgrown)))
        rearrange(normal, normal.features, source, values[:, outgrown])


def adopt(normal: Normal, values: Floats, earlier: Floats, resting: Flags, *, lasts: bool) -> None:
    """Take the state of these rows as normal. If it lasts it becomes the usual one, and the old one a mode.

    `earlier` rows from the same incident show how far that state wanders.
    """
    if normal.settings.robust:
        _meet_anew_if_outgrown(normal, np.concatenate([earlier[_ONSET_REVIEWS:], values]))
    normal.habits.allow_rest(resting)
    # A few rows say little about the new state, so the spreads of what changed are learned afresh.
    changed = np.square(normal.row_spreads(normal.row_views(normal.standardise(values), ROW_VIEWS))).mean(
        axis=0
    )
    weight, fresh = normal.spread.weight, changed.max(axis=0) > KNEE**2
    normal.spread.weight = np.where(fresh, np.minimum(weight, 4 * PRIOR_WEIGHT), weight)
    if normal.settings.robust:
        offset = offset_of(normal, values)
        if offset.any() and lasts:
            normal.components.move(offset)
            normal.modes.move_to(offset, normal.scale)
        elif offset.any():
            normal.modes.accept(offset, normal.scale)
        normal.prepare()
    # What an offset does not explain, such as more noise, widens the views that see it.
    seen = normal.standardise(values)
    residuals = normal.row_views(seen, VIEWS)
    residuals[:, View.STEP] = np.diff(seen.rows, axis=0, prepend=seen.rows[:1])
    residuals[:, View.CHANGE] = seen.rows - seen.rows.mean(axis=0)
    residuals[:, View.FORECAST] = seen.rows - normal.trust[0] * seen.rows.mean(axis=0)
    units = view_units(normal.scale)
    squares = np.square(residuals * units - normal.spread.mean).mean(axis=0)
    if len(earlier) > _ONSET_REVIEWS:
        wandering = (
            normal.row_views(normal.standardise(earlier[_ONSET_REVIEWS:]), ROW_VIEWS) * units[:ROW_VIEWS]
            - normal.spread.mean[:ROW_VIEWS]
        )
        squares[:ROW_VIEWS] = np.maximum(squares[:ROW_VIEWS], np.square(wandering).mean(axis=0))
    wide = squares * normal.gain**2 > 2.0
    normal.spread.variance = np.where(
        wide, np.maximum(squares, normal.spread.variance), normal.spread.variance
    )
    normal.prepare()
