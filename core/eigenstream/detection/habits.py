"""How often each feature is read, how often it moves, and how far it strays."""

import math

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.kernel import kernel
from eigenstream.detection.part import Flags, Part, Singles

_CONSTANT_SHARE = 0.01  # of a constant's value, which counts as one standard deviation
_ZERO_SCALE = 0.1  # the same for a feature that has only ever been 0, so that 1 is far
_SMALLEST = 1e-100
_LEAST_SPREAD = 0.02  # of a view, in its feature's standard deviations
_STUCK_MARGIN = 5
_LEAST_STUCK_READINGS = 20
_WILD_MARGIN = 4.0  # times the farthest reading so far
_USUAL_REACH = 4.5  # standard deviations
_SPREADS_IN_REACH = 60.0
_LIVELY = 0.2  # the share of readings that differ from the one before


class Habits(Part):
    def __init__(self, width: int) -> None:
        self.rows = np.zeros(width)
        self.readings = np.zeros(width)
        self.moves = np.zeros(width)
        self.longest_rest = np.zeros(width)  # equal readings in a row
        self.reach = np.zeros(width)  # the farthest deviation from the mean

    def learn(self, values: Floats, decay: float) -> None:
        self.rows, self.readings, self.moves = (
            decay * self.rows + len(values),
            decay * self.readings,
            decay * self.moves,
        )
        _count(np.ascontiguousarray(values), np.full(len(self.rows), np.nan), self.readings, self.moves)

    @property
    def presence(self) -> Floats:
        """The share of rows that have a reading."""
        return np.maximum(self.readings, 1e-9) / np.maximum(self.rows, 1e-9)

    def least_scale(self, mean: Floats) -> Floats:
        """The scale of a feature that hardly moves, whose standard deviation says nothing."""
        least = np.empty(len(mean))
        _least_scale(self.readings, self.moves, mean, least)
        return least

    def bounds(self, mean: Floats, scale: Floats) -> tuple[Floats, Floats, Singles]:
        """Each feature's least spread, the equal readings after which it counts as stuck, and the standard
        deviations past which one reading is enough.
        """
        least, stuck_after, wild_beyond = (
            self.least_scale(mean),
            np.empty_like(scale),
            np.empty(len(scale), np.float32),
        )
        _bounds(
            self.readings, self.moves, self.longest_rest, self.reach, scale, least, stuck_after, wild_beyond
        )
        return least, stuck_after, wild_beyond

    def note_reach(self, values: Floats, mean: Floats, scale: Floats, decay: float) -> None:
        """It at most doubles in a block, so only spikes that recur count in full."""
        most, self.reach = 2 * np.maximum(self.reach, _USUAL_REACH * scale), decay * self.reach
        _reach(values, mean, most, self.reach)

    def note_rests(self, rests: Floats, decay: float) -> None:
        self.longest_rest = np.maximum(decay * self.longest_rest, rests)

    def allow_rest(self, features: Flags) -> None:
        self.longest_rest = np.where(features, 1e6, self.longest_rest)


@kernel
def _count(values: Floats, last: Floats, readings: Floats, moves: Floats) -> None:
    for row in range(len(values)):
        for feature in range(len(last)):
            value, before = values[row, feature], last[feature]
            readings[feature] += not math.isnan(value)
            moves[feature] += abs(value - before) > 0
            last[feature] = before if math.isnan(value) else value


@kernel
def _reach(values: Floats, mean: Floats, most: Floats, reach: Floats) -> None:
    for row in range(len(values)):
        for feature in range(len(mean)):
            deviation, farthest = abs(values[row, feature] - mean[feature]), reach[feature]
            reach[feature] = min(deviation, most[feature]) if deviation > farthest else farthest


@kernel
def _least_scale(readings: Floats, moves: Floats, mean: Floats, least: Floats) -> None:
    for feature in range(len(mean)):
        size, stillness = abs(mean[feature]), 1 - moves[feature] / max(readings[feature], 1.0) / 0.05
        always_zero = size < _SMALLEST and moves[feature] < 1e-3
        least[feature] = (
            _ZERO_SCALE if always_zero else max(stillness * _CONSTANT_SHARE * size, 1e-15 * size + _SMALLEST)
        )


@kernel
def _bounds(
    readings: Floats,
    moves: Floats,
    longest_rest: Floats,
    reach: Floats,
    scale: Floats,
    least: Floats,
    stuck_after: Floats,
    wild_beyond: Singles,
) -> None:
    farthest = _USUAL_REACH
    for feature in range(len(scale)):
        # A feature that often spikes is not alarming for a move that is tiny beside its spikes.
        beside_spikes = (reach[feature] - _USUAL_REACH * scale[feature]) / _SPREADS_IN_REACH
        least[feature] = max(least[feature], _LEAST_SPREAD * scale[feature], beside_spikes)
        stuck_after[feature] = wild_beyond[feature] = np.inf
        if moves[feature] / max(readings[feature], 1.0) > _LIVELY:
            stuck_after[feature] = max(_STUCK_MARGIN * longest_rest[feature], _LEAST_STUCK_READINGS)
            wild_beyond[feature], farthest = _WILD_MARGIN, max(farthest, reach[feature] / scale[feature])
    for feature in range(len(scale)):
        wild_beyond[feature] *= farthest  # a stream that has had spikes needs more
