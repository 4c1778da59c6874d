"""Turns cumulative counters into rates, and recognises them."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.exact import hold
from eigenstream.detection.kernel import kernel
from eigenstream.detection.part import Flags, Part
from eigenstream.detection.rules import Rules
from eigenstream.detection.settings import Settings
from eigenstream.formats.samples.conventions import is_known_counter

_COUNTER_NAME = re.compile(r"_total\b")
_LEAST_RISES = 24  # without a fall; a random walk does that once in 16 million tries
_RISES_PER_RESET = 20
_MOST_FALLS = 3


class Counters(Part):
    """A rate is per second, or per row without timestamps. After a reset or a gap, one rate is missing."""

    def __init__(self, width: int) -> None:
        self.is_counter = np.zeros(width, bool)
        self.last = np.full((2, width), np.nan)  # a counter's latest reading, and its timestamp
        self.tally = np.zeros((3, width))  # rises, falls, and resets: falls to under half

    def convert(self, values: Floats, stamps: Floats, late: Flags, after_gap: Flags) -> None:
        """Replace the counters' readings by rates."""
        columns = self.is_counter.nonzero()[0]
        if not len(columns):
            return
        readings = values[:, columns]
        present = ~(np.isnan(readings) | late[:, None])
        flags = None if present.all() else present
        held = hold(readings, flags, self.last[0, columns])
        dates = hold(np.broadcast_to(stamps[:, None], readings.shape), flags, self.last[1, columns])
        growth, seconds = held[1:] - held[:-1], dates[1:] - dates[:-1]
        seconds[np.isnan(dates[1:]) & np.isnan(dates[:-1])] = 1.0
        valid = present & (growth >= 0) & (seconds > 1e-9) & ~after_gap[:, None]
        values[:, columns] = np.where(valid, growth / np.where(valid, seconds, 1.0), np.nan)
        self.last = self.last.copy()
        self.last[:, columns] = held[-1], dates[-1]
        self._count(held, columns)

    def watch(self, values: Floats, late: Flags) -> None:
        """Count the rises and falls of the other features, in a block's rows."""
        # A feature that has fallen often is settled.
        if len(columns := (~self.is_counter & (self.tally[1] < 100)).nonzero()[0]):
            readings = values[:, columns][~late]
            self._count(hold(readings, ~np.isnan(readings), np.full(len(columns), np.nan)), columns)

    def _count(self, held: Floats, columns: np.ndarray) -> None:
        before, after = held[:-1], held[1:]
        fell, halved = after < before, (after < before / 2) & (after >= 0)
        self.tally = self.tally.copy()
        self.tally[:, columns] += np.array([after > before, fell & ~halved, halved]).sum(axis=1)

    def recognise(self, rules: Rules) -> Flags:
        """Which features should be counters, as declared or by how they have moved."""
        found = rules.counts.copy()
        _recognise(self.tally, self.is_counter, rules.may_count, found)
        return found

    @classmethod
    def meet(
        cls, features: Sequence[str], values: Floats, known: Collection[str], settings: Settings
    ) -> Counters:
        """Judge new features by their first readings. One `known` or named as a counter is one if it never fell."""
        counters = cls(len(features))
        counters.watch(values, np.zeros(len(values), bool))
        known = {*known, *filter(_COUNTER_NAME.search, features), *filter(is_known_counter, features)}
        named = np.array([feature in known for feature in features], bool)
        counters.is_counter = named & (counters.tally[1] == 0)
        counters.is_counter = counters.recognise(Rules(tuple(features), settings))
        counters.tally = np.where(counters.is_counter, 0.0, counters.tally)  # `convert` counts these
        return counters


@kernel
def _recognise(tally: Floats, is_counter: Flags, undeclared: Flags, found: Flags) -> None:
    for feature in range(len(found)):
        rises, falls, resets = tally[0, feature], tally[1, feature], tally[2, feature]
        if resets > 1 + rises / _RISES_PER_RESET:
            falls += resets
        stays = is_counter[feature] and falls < _MOST_FALLS + rises / 100
        found[feature] |= undeclared[feature] and (stays or (falls == 0 and rises >= _LEAST_RISES))
