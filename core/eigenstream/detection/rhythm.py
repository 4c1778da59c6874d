"""The daily rhythm: each feature's usual level at each time of day, and the errors that recur there."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Floats
from eigenstream.detection.errors import TYPICAL
from eigenstream.detection.kernel import kernel
from eigenstream.detection.part import Flags, Part, Singles
from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices

Bytes = NDArray[np.uint8]

SLOTS = 96
_SLOT_SECONDS = 86_400 / SLOTS
DAYS = 5  # the level is an average over about so many
_ERROR_UNIT = np.float32(1 / 32)  # of an error that is kept as a byte
_UNFORGIVEN = np.array([4, 13], np.float32)  # in that unit: what noise alone reaches


def excess_of(errors: Singles) -> Bytes:
    """The part of each error that is beyond noise."""
    excess = np.empty(errors.shape, np.uint8)
    _excess(errors, excess)
    return excess


class Rhythm(Part):
    """Learns a slot of the day once the stream has left it, so that only earlier days explain a row.

    `level` and `peaks` are changed in place, as a snapshot has only their summary.
    """

    not_by_feature = ("visits",)

    def __init__(self, width: int) -> None:
        self.level = np.zeros((0, width), np.float32)  # in standard deviations from the mean
        self.visits = np.zeros(SLOTS, np.uint8)
        self.peaks = np.zeros((0, 0, 2, width), np.uint8)  # on each slot's latest three days
        self.open_slot = -1.0
        self.open_sums = np.zeros((2, width))  # of weighted deviations, and of weights
        self.open_peak = np.zeros((2, width), np.uint8)
        self._allowance: Bytes | None = None

    def summary(self) -> State:
        """Under half of the state, and enough to score by: what recurs stands for all three days."""
        peaks = self.peaks.min(axis=0, keepdims=True) if len(self.peaks) else self.peaks
        return self.get_state() | {"level": self.level.astype(np.float16), "peaks": peaks}

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        rhythm = super().from_state(state | {"level": np.asarray(state["level"], np.float32)}, width)
        sizes = len(rhythm.level), *rhythm.peaks.shape[:2]
        if sizes not in ((0, 0, 0), (SLOTS + 1, 1, SLOTS + 1), (SLOTS + 1, 3, SLOTS + 1)):
            raise ValueError("its daily rhythm has the wrong size")
        return rhythm

    def usual(self, stamps: Floats) -> Singles:
        """Each feature's level at these times."""
        if not len(self.level):
            return np.zeros((len(stamps), self.level.shape[1]), np.float32)
        return self.level.take(_slots(stamps), axis=0)

    def less_allowance(self, errors: Singles, stamps: Floats) -> Singles:
        """Less the error, beyond noise, that each feature reached near these times on each of the last three days."""
        if not len(self.level):
            return errors
        if self._allowance is None:
            self._allowance = np.zeros_like(self.peaks[0])
            _find_allowance(
                self.peaks.reshape(len(self.peaks), SLOTS + 1, -1), self._allowance.reshape(SLOTS + 1, -1)
            )
        rest = np.empty_like(errors)
        _less_allowance(errors, self._allowance, _slots(stamps), rest)
        return rest

    def rebase(self, ratio: Floats, shift: Floats) -> None:
        """Follow a change of the features' means and scales."""
        self.open_sums = self.open_sums.copy()
        _rebase(self.level, self.visits, self.open_sums, ratio, shift)

    def learn(self, stamps: Floats, rows: Singles, counted: Flags, excess: Bytes) -> None:
        """Takes standardised rows in order, with the cells that count and every cell's excess.

        Undated rows are passed over.
        """
        slots, width = np.floor(stamps / _SLOT_SECONDS), rows.shape[1]
        slots[slots == -1] -= SLOTS  # the same time of day, as -1 stands for none
        if not len(self.level) and len({self.open_slot, *slots[~np.isnan(slots)].tolist()} - {-1}) > 1:
            self.level = np.zeros((SLOTS + 1, width), np.float32)
            self.peaks = np.zeros((3, SLOTS + 1, 2, width), np.uint8)
        elif len(self.peaks) == 1:
            self.peaks = self.peaks.repeat(3, axis=0)
        if (slots != self.open_slot).any():  # or else no slot closes
            self.visits, self._allowance = self.visits.copy(), None
        self.open_sums, self.open_peak = self.open_sums.copy(), self.open_peak.copy()
        self.open_slot = _learn(
            slots,
            rows,
            counted,
            excess,
            self.open_slot,
            self.open_sums,
            self.open_peak,
            self.level,
            self.visits,
            self.peaks,
        )


def _slots(stamps: Floats) -> Indices:
    slots = np.empty(len(stamps), np.intp)
    _find_slots(stamps, slots)
    return slots


@kernel
def _find_slots(stamps: Floats, slots: Indices) -> None:
    """Undated rows get an extra slot that stays empty."""
    for row in range(len(stamps)):
        slots[row] = math.floor(stamps[row] / _SLOT_SECONDS) % SLOTS if abs(stamps[row]) < 1e18 else SLOTS


@kernel
def _excess(errors: Singles, excess: Bytes) -> None:
    for row in range(len(errors)):
        for kind in range(2):
            for feature in range(errors.shape[2]):
                beyond = errors[row, kind, feature] / _ERROR_UNIT - _UNFORGIVEN[kind]
                excess[row, kind, feature] = min(max(beyond, np.float32(0)), np.float32(255))


@kernel
def _find_allowance(peaks: Bytes, allowance: Bytes) -> None:
    for day in range(len(peaks)):
        for slot in range(SLOTS):
            before, after = (slot - 1) % SLOTS, (slot + 1) % SLOTS
            for cell in range(peaks.shape[2]):
                near = max(peaks[day, before, cell], peaks[day, slot, cell], peaks[day, after, cell])
                allowance[slot, cell] = min(near, allowance[slot, cell]) if day else near


@kernel
def _less_allowance(errors: Singles, allowance: Bytes, slots: Indices, rest: Singles) -> None:
    for row in range(len(errors)):
        for kind in range(2):
            slot = slots[row]
            for feature in range(errors.shape[2]):
                error, allowed = errors[row, kind, feature], np.float32(allowance[slot, kind, feature])
                rest[row, kind, feature] = max(error - allowed * _ERROR_UNIT, min(error, TYPICAL[kind, 0]))


@kernel
def _rebase(level: Singles, visits: Bytes, open_sums: Floats, ratio: Floats, shift: Floats) -> None:
    for slot in range(len(level) - 1):
        if visits[slot]:
            for feature in range(len(ratio)):
                level[slot, feature] = min(
                    max(level[slot, feature] * ratio[feature] + shift[feature], -100.0), 100.0
                )
    for feature in range(len(ratio)):
        moved = open_sums[0, feature] * ratio[feature] + shift[feature] * open_sums[1, feature]
        open_sums[0, feature] = min(max(moved, -1e30), 1e30)


@kernel
def _learn(
    slots: Floats,
    rows: Singles,
    counted: Flags,
    excess: Bytes,
    open_slot: float,
    sums: Floats,
    peak: Bytes,
    level: Singles,
    visits: Bytes,
    peaks: Bytes,
) -> float:
    count, width = rows.shape
    for row in range(count):
        if math.isnan(slots[row]):
            continue
        if slots[row] != open_slot and open_slot != -1 and len(level):
            slot = int(open_slot) % SLOTS
            visits[slot] = min(visits[slot] + 1, DAYS)
            for feature in range(width):
                step = (sums[0, feature] - sums[1, feature] * level[slot, feature]) / max(
                    sums[1, feature], 1e-9
                )
                level[slot, feature] += step / visits[slot]
                sums[0, feature] = sums[1, feature] = 0.0
            for kind in range(2):
                for feature in range(width):
                    peaks[2, slot, kind, feature] = peaks[1, slot, kind, feature]
                    peaks[1, slot, kind, feature] = peaks[0, slot, kind, feature]
                    peaks[0, slot, kind, feature], peak[kind, feature] = peak[kind, feature], 0
        open_slot = slots[row]
        for feature in range(width):
            sums[0, feature] += rows[row, feature] * counted[row, feature]
            sums[1, feature] += counted[row, feature]
        for kind in range(2):
            for feature in range(width):
                peak[kind, feature] = max(peak[kind, feature], excess[row, kind, feature])
    return open_slot
