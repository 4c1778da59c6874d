"""The stream's own time, from the sender's timestamps, which may be absent, late or wrong."""

from typing import NamedTuple

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.exact import hold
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

    def advance(self, stamps: Floats, resumed: Flags | None) -> Times:
        """`resumed` marks the rows that follow a pause, if any do."""
        undated = np.isnan(stamps)
        held = hold(stamps, ~undated if undated.any() else None, np.array(self.last_stamp))
        confirmed = np.minimum(held[1:], held[:-1])
        marks = np.fmax.accumulate(np.concatenate([[self.watermark], confirmed]))
        steps = np.fmax(marks[1:] - marks[:-1], 0.0)
        steps[undated] = SECONDS_PER_UNDATED_ROW
        if self.just_resumed:
            steps[0] = 0.0
        if resumed is not None:
            steps[1:][resumed[:-1]] = 0.0  # the watermark crosses a pause one row later
        steps[0] += self.elapsed
        elapsed, ahead = steps.cumsum(), stamps - marks[1:]
        self.last_stamp, self.watermark, self.elapsed = float(held[-1]), float(marks[-1]), float(elapsed[-1])
        self.just_resumed = resumed is not None and bool(resumed[-1])
        after_gap = ahead > max(_GAP_IN_STEPS * self.pace, 60.0)
        return Times(stamps, elapsed, ahead < 0, after_gap if resumed is None else after_gap | resumed)

    def learn(self, stamps: Floats) -> None:
        """Note the pace. If a whole block is late, the sender's clock was set back, and time follows it."""
        dated = np.sort(stamps[~np.isnan(stamps)])
        if len(dated) > 2:
            self.pace = float(dated[-2] - dated[1]) / max(len(dated) - 3, 1)
            if dated[-1] < self.watermark:
                self.watermark = self.last_stamp
