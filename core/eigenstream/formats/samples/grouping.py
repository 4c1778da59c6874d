"""Decides which samples share a row, from their series and times alone.

Samples of the same time always do. Those of one round of collection may differ a little in time, so the next
time joins the row too, unless it repeats one of the row's series or follows the pause between two rounds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Floats

Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

PAUSE_SHARE = 0.6  # of a series' interval; above a half, so that two series in antiphase still pair up
MIN_PAUSE_S = 0.05  # less is the jitter of a backlog


def changes(values: np.ndarray) -> Flags:
    """Which values differ from the one before. The first does."""
    return np.concatenate([[True], values[1:] != values[:-1]])


@dataclass(frozen=True, slots=True)
class Runs:
    """Samples that are sorted by series, and within one by time."""

    series: Ints
    is_first: Flags

    @classmethod
    def of(cls, series: Ints) -> Runs:
        return cls(series, changes(series))

    @property
    def is_last(self) -> Flags:
        return np.append(self.is_first[1:], True)

    def previous(self, values: np.ndarray, by_series: np.ndarray | int) -> np.ndarray:
        """For each sample, what the one before it in its series had. `by_series` has it for the first."""
        first = by_series if isinstance(by_series, int) else by_series[self.series]
        return np.where(self.is_first, first, np.concatenate([values[:1], values[:-1]]))


@dataclass(frozen=True, slots=True)
class Grouping:
    rows: Ints  # for each sample, from 0
    row_times: Floats
    paused: Flags  # for each sample, whether it follows a pause


def group(
    runs: Runs, times: Floats, gaps: Floats, had_paused: Flags, since: float, reach_s: float
) -> Grouping:
    """`gaps` is the time since each sample's predecessor, and `since` the time of the last sample in a row."""
    moments, moment = np.unique(times, return_inverse=True)
    lulls = moments - np.concatenate([[since], moments[:-1]])
    paused = lulls[moment] > np.maximum(MIN_PAUSE_S, PAUSE_SHARE * gaps)
    # A moment starts a row if the present row began at or before its `barrier`.
    barrier = np.full(len(moments), -1)
    np.maximum.at(barrier, moment, runs.previous(moment, -1))
    barrier[lulls > reach_s] = len(moments)
    # One pause may be a stall in the middle of a round. The same one twice is the stream's rhythm.
    barrier[moment[paused & runs.previous(paused, had_paused)]] = len(moments)
    starts = [0]
    for position, latest in enumerate(barrier[1:].tolist(), 1):
        if latest >= starts[-1]:
            starts.append(position)
    return Grouping(np.searchsorted(starts, moment, side="right") - 1, moments[starts], paused)
