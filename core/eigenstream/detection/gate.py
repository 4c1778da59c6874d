"""Holds back the rows of a stopped machine and of maintenance windows."""

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Batch, Floats
from eigenstream.detection.clock import SECONDS_PER_UNDATED_ROW
from eigenstream.detection.exact import hold, latest
from eigenstream.detection.part import Flags, Part
from eigenstream.detection.results import Reason
from eigenstream.detection.settings import ActiveWhen, Settings, Window


class Gate(Part):
    def __init__(self, width: int = 0) -> None:
        self.running = True
        self.rows_running = 2**40  # a machine that runs when first seen has settled
        self.started_at = -np.inf
        self.windows_ended = np.nan
        self.paused = False

    def expect_start(self) -> None:
        """Give the next rows the time to settle."""
        self.rows_running, self.started_at = -1, np.nan

    def judge(self, batch: Batch, times: Floats, settings: Settings) -> tuple[NDArray[np.uint8], Flags]:
        """Why each row is held back (0 if it is not), and whether a pause came just before it."""
        reasons, crossed = np.zeros(len(batch), np.uint8), np.zeros(len(batch), bool)
        if settings.active_when is not None:
            reasons[~self._active(batch, settings.active_when)] = Reason.INACTIVE
        if settings.maintenance:
            inside, crossed = self._maintained(times, settings.maintenance)
            reasons[inside] = Reason.MAINTENANCE
        paused = hold(reasons > 0, None, np.array(self.paused))
        self.paused = bool(paused[-1])
        return reasons, paused[:-1] | crossed

    def _active(self, batch: Batch, condition: ActiveWhen) -> Flags:
        running = hold(*_reads_running(batch, condition), np.array(self.running))
        starts, running = running[1:] & ~running[:-1], running[1:]
        last_start, counts = latest(starts), np.arange(1, len(batch) + 1)
        rows = np.where(last_start > 0, counts - last_start, self.rows_running + counts)
        stamps = np.full(len(batch), np.nan) if batch.timestamps is None else batch.timestamps
        started_at = hold(stamps, starts, np.array(self.started_at))[1:]
        seconds = stamps - started_at
        seconds = np.where(np.isnan(seconds), rows * SECONDS_PER_UNDATED_ROW, np.abs(seconds))
        self.running, self.rows_running = bool(running[-1]), int(rows[-1])
        self.started_at = float(started_at[-1])
        active: Flags = running & (rows >= condition.settle_rows) & (seconds >= condition.settle_seconds)
        return active

    def _maintained(self, times: Floats, windows: tuple[Window, ...]) -> tuple[Flags, Flags]:
        """Whether each row is in a window, and whether one ended since the row before."""
        starts, ends = np.sort([(window.start, window.end) for window in windows], axis=0).T
        ended = ends.searchsorted(times, "right")
        counts = hold(ended.astype(float), ~np.isnan(times), np.array(self.windows_ended))
        self.windows_ended = float(counts[-1])
        return starts.searchsorted(times, "right") > ended, counts[1:] > counts[:-1]


def _reads_running(batch: Batch, condition: ActiveWhen) -> tuple[Flags, Flags]:
    """Whether each row says that the machine runs, and whether it says anything."""
    if condition.feature not in batch.features:
        return np.zeros(len(batch), bool), np.zeros(len(batch), bool)
    readings = batch.values[:, batch.features.index(condition.feature)]
    low = -np.inf if condition.min is None else condition.min
    high = np.inf if condition.max is None else condition.max
    return (readings >= low) & (readings <= high), ~np.isnan(readings)
