"""How often each feature is read, how often it moves, and how far it strays."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.exact import hold
from eigenstream.detection.part import Flags, Part

_CONSTANT_SHARE = 0.01  # of a constant's value, which counts as one standard deviation
_ZERO_SCALE = 0.1  # the same for a feature that has only ever been 0, so that 1 is far
_SMALLEST = 1e-100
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
        present = ~np.isnan(values)
        held = values if present.all() else hold(values, present, values[0])
        moved = (held[1:] > held[:-1]) | (held[1:] < held[:-1])
        self.rows = decay * self.rows + len(values)
        self.readings = decay * self.readings + present.sum(axis=0)
        self.moves = decay * self.moves + moved.sum(axis=0)

    @property
    def presence(self) -> Floats:
        """The share of rows that have a reading."""
        return np.maximum(self.readings, 1e-9) / np.maximum(self.rows, 1e-9)

    @property
    def _liveliness(self) -> Floats:
        return self.moves / np.maximum(self.readings, 1.0)

    def least_scale(self, mean: Floats) -> Floats:
        """The scale of a feature that hardly moves, whose standard deviation says nothing."""
        stillness = np.maximum(1 - self._liveliness / 0.05, 0.0)
        least = stillness * _CONSTANT_SHARE * np.abs(mean)
        always_zero = (np.abs(mean) < _SMALLEST) & (self.moves < 1e-3)
        return np.where(always_zero, _ZERO_SCALE, np.maximum(least, 1e-15 * np.abs(mean) + _SMALLEST))

    def stuck_after(self) -> Floats:
        """The equal readings after which each feature counts as stuck."""
        rows = np.maximum(_STUCK_MARGIN * self.longest_rest, _LEAST_STUCK_READINGS)
        return np.where(self._liveliness > _LIVELY, rows, np.inf)

    def wild_beyond(self, scale: Floats) -> Floats:
        """The standard deviations past which one reading is enough. A stream that has had spikes needs more."""
        lively = self._liveliness > _LIVELY
        farthest = np.max(self.reach / scale, initial=_USUAL_REACH, where=lively)
        return np.where(lively, _WILD_MARGIN * farthest, np.inf)

    def least_spread(self, scale: Floats) -> Floats:
        """A feature that often spikes is not alarming for a move that is tiny beside its spikes."""
        return (self.reach - _USUAL_REACH * scale) / _SPREADS_IN_REACH

    def note_reach(self, deviations: Floats, scale: Floats, decay: float) -> None:
        """It at most doubles in a block, so only spikes that recur count in full."""
        most = 2 * np.maximum(self.reach, _USUAL_REACH * scale)
        self.reach = np.fmax(decay * self.reach, np.minimum(deviations, most))

    def note_rests(self, rests: Floats, decay: float) -> None:
        self.longest_rest = np.maximum(decay * self.longest_rest, rests)

    def allow_rest(self, features: Flags) -> None:
        self.longest_rest = np.where(features, 1e6, self.longest_rest)
