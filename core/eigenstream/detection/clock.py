"""The stream's own time, from the sender's timestamps, which may be absent, late or wrong."""

import math
from typing import NamedTuple

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.kernel import kernel
from eigenstream.detection.part import Flags, Part

SECONDS_PER_UNDATED_ROW = 60.0
_GAP_IN_STEPS = 20


class Times(NamedTuple):
    """One entry per row."""

    stamps: Floats
    elapsed: Floats
    """Seconds of the stream's time so far. It never goes back, and pauses do not count."""
    late: Flags
    after_gap: Flags


class Clock(Part):
    """Time is the highest that two rows in a row have reached, so that one wrong date cannot move it."""

    def __init__(self, width: int = 0) -> None:
        self.last_stamp = np.nan
        self.watermark = np.nan
        self.elapsed = 0.0
        self.pace = np.inf
        self.just_resumed = False

    def advance(self, stamps: Floats, resumed: Flags) -> Times:
        """`resumed` marks the rows that follow a pause."""
        times = Times(stamps, np.empty(len(stamps)), np.empty(len(stamps), bool), np.empty(len(stamps), bool))
        state = self.last_stamp, self.watermark, self.elapsed, self.just_resumed
        self.last_stamp, self.watermark, self.elapsed, self.just_resumed = _advance(
            *times, resumed, max(_GAP_IN_STEPS * self.pace, 60.0), *state
        )
        return times

    def rows_within(self, seconds: float, stamps: Floats) -> int:
        """How many of these next rows are sure to come before so much more time has passed."""
        return _rows_within(seconds, stamps, self.watermark, self.last_stamp)

    def learn(self, stamps: Floats) -> None:
        """Note the pace. If a whole block is late, the sender's clock was set back, and time follows it."""
        dated = np.sort(stamps[~np.isnan(stamps)])
        if len(dated) > 2:
            self.pace = float(dated[-2] - dated[1]) / max(len(dated) - 3, 1)
            if dated[-1] < self.watermark:
                self.watermark = self.last_stamp


@kernel
def _advance(
    stamps: Floats,
    elapsed: Floats,
    late: Flags,
    after_gap: Flags,
    resumed: Flags,
    gap: float,
    last: float,
    watermark: float,
    now: float,
    just_resumed: bool,
) -> tuple[float, float, float, bool]:
    for row in range(len(stamps)):
        stamp, before = stamps[row], watermark
        held = last if math.isnan(stamp) else stamp
        watermark, last = np.fmax(watermark, np.minimum(held, last)), held
        if not just_resumed:  # the watermark crosses a pause one row later
            now += SECONDS_PER_UNDATED_ROW if math.isnan(stamp) else np.fmax(watermark - before, 0.0)
        elapsed[row], late[row], just_resumed = now, stamp < watermark, resumed[row]
        after_gap[row] = just_resumed or stamp - watermark > gap
    return last, watermark, now, just_resumed


@kernel
def _rows_within(seconds: float, stamps: Floats, earliest: float, latest: float) -> int:
    for row in range(len(stamps)):
        earliest, latest = np.fmin(earliest, stamps[row]), np.fmax(latest, stamps[row])
        seconds -= SECONDS_PER_UNDATED_ROW * math.isnan(stamps[row])
        if np.fmax(latest - earliest, 0.0) >= seconds:
            return row
    return len(stamps)
