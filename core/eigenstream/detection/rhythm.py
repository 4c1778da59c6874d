"""The daily rhythm: each feature's usual level at each time of day, and the errors that recur there."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Floats
from eigenstream.detection.part import Flags, Part, Singles
from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices

Bytes = NDArray[np.uint8]

SLOTS = 96
_SLOT_SECONDS = 86_400 / SLOTS
DAYS = 5  # the level is an average over about so many
_ERROR_UNIT = 1 / 32  # of an error that is kept as a byte
_UNFORGIVEN = np.array([[4], [13]], np.float32)  # in that unit: what noise alone reaches


def excess_of(errors: Singles) -> Bytes:
    """The part of each error that is beyond noise."""
    return (errors * np.float32(1 / _ERROR_UNIT) - _UNFORGIVEN).clip(0, 255).astype(np.uint8)


class Rhythm(Part):
    """Learns a slot of the day once the stream has left it, so that only earlier days explain a row."""

    not_by_feature = ("visits",)

    def __init__(self, width: int) -> None:
        self.level = np.zeros((0, width), np.float32)  # in standard deviations from the mean
        self.visits = np.zeros(SLOTS, np.uint8)
        self.peaks = np.zeros((0, 0, 2, width), np.uint8)  # on each slot's latest three days
        self.open_slot = -1.0
        self.open_sums = np.zeros((2, width))  # of weighted deviations, and of weights
        self.open_peak = np.zeros((2, width), np.uint8)
        self._allowance: np.ndarray | None = None

    def summary(self) -> State:
        """Under half of the state, and enough to score by: what recurs stands for all three days."""
        peaks = self.peaks.min(axis=0, keepdims=True) if len(self.peaks) else self.peaks
        return self.get_state() | {"level": self.level.astype(np.float16), "peaks": peaks}

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        return super().from_state(state | {"level": np.asarray(state["level"], np.float32)}, width)

    def slots(self, stamps: Floats) -> Indices | None:
        """Each row's slot, or None if nothing is known. Undated rows get an extra slot that stays empty."""
        if not len(self.level):
            return None
        slots: Indices = np.fmin(np.floor(stamps / _SLOT_SECONDS) % SLOTS, SLOTS).astype(np.intp)
        return slots

    def allowance(self, slots: Indices) -> Singles:
        """The error, beyond noise, that each feature reached near these times on each of the last three days."""
        if self._allowance is None:
            days = self.peaks[:, np.arange(-1, SLOTS + 1) % SLOTS]
            near = np.maximum(np.maximum(days[:, :-2], days[:, 2:]), days[:, 1:-1]).min(axis=0)
            self._allowance = np.zeros_like(self.peaks[0])
            self._allowance[:SLOTS] = near
        allowance: Singles = self._allowance[slots] * np.float32(_ERROR_UNIT)
        return allowance

    def rebase(self, ratio: Floats | float, shift: Floats | float) -> None:
        """Follow a change of the features' means and scales."""
        if len(self.level):
            level = np.clip(self.level * ratio + shift, -100, 100).astype(np.float32)
            level[:SLOTS][self.visits == 0] = level[SLOTS] = 0
            self.level = level
        sums, weights = self.open_sums
        self.open_sums = np.array([np.clip(sums * ratio + shift * weights, -1e30, 1e30), weights])

    def learn(self, stamps: Floats, rows: Singles, counted: Flags, excess: Bytes) -> None:
        """Takes dated rows in order, standardised, with the cells that count and every cell's excess."""
        if not len(stamps):
            return
        slots = np.concatenate([[self.open_slot], np.floor(stamps / _SLOT_SECONDS)])
        moves_on = slots[1:] != slots[:-1]
        visits, starts = moves_on.cumsum(), np.flatnonzero(np.concatenate([[True], moves_on]))
        members = (visits == np.arange(len(starts))[:, None]).astype(np.float32)
        sums, weights = (
            (members @ (rows * counted)).astype(float),
            (members @ counted.astype(np.float32)).astype(float),
        )
        peaks = np.zeros((len(starts), *self.open_peak.shape), np.uint8)
        sums[0], weights[0], peaks[0] = (
            sums[0] + self.open_sums[0],
            weights[0] + self.open_sums[1],
            self.open_peak,
        )
        places, cells = np.divmod(found := np.flatnonzero(excess > 0), excess[0].size)
        np.maximum.at(peaks.reshape(-1), visits[places] * excess[0].size + cells, excess.reshape(-1)[found])
        done = slice(int(self.open_slot == -1), -1)
        self._close((slots[starts[done]] % SLOTS).astype(np.intp), sums[done], weights[done], peaks[done])
        self.open_slot, self.open_sums = float(slots[-1]), np.array([sums[-1], weights[-1]])
        self.open_peak = peaks[-1].copy()

    def _close(self, slots: Indices, sums: Floats, weights: Floats, peaks: Bytes) -> None:
        if not len(slots):
            return
        if not len(self.level):
            self.level = np.zeros((SLOTS + 1, sums.shape[1]), np.float32)
            self.peaks = np.zeros((3, SLOTS + 1, *peaks.shape[1:]), np.uint8)
        # Where a block spans several days, the latest stands for them.
        slots, last = np.unique(slots[::-1], return_index=True)
        sums, weights, peaks = sums[::-1][last], weights[::-1][last], peaks[::-1][last]
        self.level, self.visits = self.level.copy(), self.visits.copy()
        self.peaks = np.broadcast_to(self.peaks, (3, *self.peaks.shape[1:])).copy()
        self.visits[slots] = np.minimum(self.visits[slots] + 1, DAYS)
        step = (sums - weights * self.level[slots]) / np.maximum(weights, 1e-9)
        self.level[slots] += step / self.visits[slots, None]
        self.peaks[1:, slots] = self.peaks[:2, slots]
        self.peaks[0, slots] = peaks
        self._allowance = None
