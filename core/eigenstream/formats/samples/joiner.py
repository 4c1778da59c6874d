"""Holds a stream's samples until their row is whole, or has waited long enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from eigenstream.batch import Floats
from eigenstream.formats.samples.grouping import Flags, Grouping, Ints, Runs, changes, group
from eigenstream.formats.samples.samples import ENDED, Skipped
from eigenstream.formats.samples.settings import Skip
from eigenstream.limits import MAX_FEATURES

WAIT_S = 15.0  # Telegraf may send the rest of a round 10 s later; Prometheus 5 s, and 5 more after a failure
MAX_WAIT_S = 900.0
MAX_WAITING = 100_000  # samples; beyond this the oldest rows go as they are
FORGET_AFTER_S = 3600
REMEMBERED_TIMES = 256

SAMPLE = np.dtype([("series", "<i4"), ("time", "<f8"), ("value", "<f8"), ("arrival", "<f8")])
SERIES = np.dtype(
    [
        ("time", "<f8"),  # of its last sample that went into a row
        ("row", "<i8"),  # the number of that row
        ("step", "<i4"),  # rows since the one before
        (
            "period",
            "<i4",
        ),  # the smaller of the last two steps, so that one miss does not make it a slow series
        ("paused", "?"),
        ("awaited", "?"),
    ]
)
_NEW_SERIES = np.array((math.nan, -1, 1, 1, False, True), SERIES)


class Rows(NamedTuple):
    """Rows as their readings, each with its row from 0 and its series."""

    times: Floats
    rows: Ints
    series: Ints
    values: Floats


@dataclass
class Joiner:
    """A row is whole when every series that is due has a sample in it or after it, as each comes in order.

    Nothing says what the first row should hold, so that one always waits. So does the first after the sender was
    cut off in the middle of a row: the series that were given up on may be only a little behind the others.
    """

    names: list[str] = field(default_factory=list)
    series: np.ndarray = field(default_factory=lambda: np.empty(0, SERIES))
    waiting: np.ndarray = field(default_factory=lambda: np.empty(0, SAMPLE))
    recent_times: np.ndarray = field(default_factory=lambda: np.array([-math.inf]))  # of samples in rows
    rows_made: int = 0
    is_wary: bool = True  # the next row waits, however whole it looks
    due: float | None = None  # when the oldest row that waits gives up

    def number(self, names: Sequence[str]) -> Ints:
        """The numbers of these series, with -1 for those that are past the limit."""
        numbers = {name: number for number, name in enumerate(self.names)}
        if new := [name for name in dict.fromkeys(names) if name not in numbers][
            : MAX_FEATURES - len(numbers)
        ]:
            numbers.update({name: number for number, name in enumerate(new, len(numbers))})
            self.names += new
            self.series = np.concatenate([self.series, np.repeat(_NEW_SERIES, len(new))])
        return np.array([numbers.get(name, -1) for name in names], np.intp)

    def add(self, samples: np.ndarray, skipped: Skipped) -> None:
        """Take in an array of SAMPLE."""
        is_past = samples["time"] <= self.recent_times[-1]
        if is_past.any():
            past = samples[is_past]
            known = np.isin(past["time"], self.recent_times) & (
                past["time"] <= self.series["time"][past["series"]]
            )
            self._skip("repeated", past[known], skipped)
            self._skip("late", past[~known], skipped)
            self._await(
                past["series"][~known & (past["time"] > np.fmax(self.series["time"], 0)[past["series"]])]
            )
        self.waiting = np.concatenate([self.waiting, samples[~is_past]])

    def keep(self, wanted: Flags) -> None:
        """Forget the other series, with their samples."""
        if not wanted.all():
            self.waiting = self.waiting[wanted[self.waiting["series"]]]
            self.waiting["series"] = (np.cumsum(wanted) - 1)[self.waiting["series"]]
            self.names, self.series = list(compress(self.names, wanted)), self.series[wanted]

    def forget_ended(self) -> None:
        wanted = self.series["awaited"] | (self.series["time"] > self.recent_times[-1] - FORGET_AFTER_S)
        wanted[self.waiting["series"]] = True
        self.keep(wanted)

    def take_rows(
        self, now: float, heard_since: float, wait_s: float | None, skipped: Skipped
    ) -> Rows | None:
        """The rows that are ready. Their wait counts from `heard_since`, if the sender could not be heard before."""
        self.due = None
        if not len(self.waiting):
            return None
        self._sort(skipped)
        runs, times = Runs.of(self.waiting["series"].astype(np.intp)), self.waiting["time"]
        gaps = times - runs.previous(times, self.series["time"])
        wait_s = wait_s or _usual_wait(gaps)
        grouping = group(runs, times, gaps, self.series["paused"], self.recent_times[-1], wait_s)
        deadlines = self._last_arrivals(grouping, heard_since) + wait_s
        overdue = max(int(np.searchsorted(deadlines, now, side="right")), _excess(grouping.rows))
        count = 0
        if overdue or not self.is_wary:
            count, gave_up = self._count_ready(runs, grouping, overdue)
            self.is_wary = gave_up and bool(self.waiting["arrival"].max() < now - wait_s / 2)
        self.due = float(deadlines[count]) if count < len(deadlines) else None
        return self._close(runs, grouping, count) if count else None

    def _sort(self, skipped: Skipped) -> None:
        """By series and time, keeping the first of a repeated sample."""
        samples = self.waiting[np.lexsort((self.waiting["time"], self.waiting["series"]))]
        is_new = changes(samples["series"]) | changes(samples["time"])
        self._skip("repeated", samples[~is_new], skipped)
        self.waiting = samples[is_new]

    def _last_arrivals(self, grouping: Grouping, heard_since: float) -> Floats:
        arrivals = np.full(len(grouping.row_times), heard_since, np.float64)
        np.maximum.at(arrivals, grouping.rows, self.waiting["arrival"])
        return np.maximum.accumulate(arrivals)

    def _count_ready(self, runs: Runs, grouping: Grouping, overdue: int) -> tuple[int, bool]:
        """How many rows are ready, and whether that is because a series was given up on."""
        series, values, last = self.series, self.waiting["value"], runs.is_last
        present, last_rows = runs.series[last], grouping.rows[last]
        seen_in = series["row"] - self.rows_made
        seen_in[present] = last_rows
        due_in = seen_in + series["period"]
        # When all series end together, their source is down, and they will all be back together.
        has_readings = np.bincount(grouping.rows, np.isfinite(values)) > 0
        series["awaited"][present] = ~((values[last] == ENDED) & has_readings[last_rows])
        is_missed = series["awaited"] & (due_in < overdue) & (overdue > 0)
        series["awaited"] &= ~is_missed
        whole = int(due_in[series["awaited"]].min(initial=len(grouping.row_times)))
        return max(overdue, whole), bool(is_missed.any())

    def _close(self, runs: Runs, grouping: Grouping, count: int) -> Rows:
        is_ready, rows = grouping.rows < count, grouping.rows + self.rows_made
        before = runs.previous(rows, self.series["row"])
        steps = np.where(before < 0, 1, np.maximum(rows - before, 1))
        news = {
            "time": self.waiting["time"],
            "row": rows,
            "step": steps,
            "period": np.minimum(steps, runs.previous(steps, self.series["step"])),
            "paused": grouping.paused,
        }
        is_latest = is_ready & (runs.is_last | np.append(~is_ready[1:], True))
        for name, column in news.items():
            self.series[name][runs.series[is_latest]] = column[is_latest]
        ready, self.waiting = self.waiting[is_ready], self.waiting[~is_ready]
        moments = np.unique(ready["time"])
        self.recent_times = np.append(
            self.recent_times[-REMEMBERED_TIMES:], moments[-16 * REMEMBERED_TIMES :]
        )
        self.rows_made += count
        return Rows(
            grouping.row_times[:count], grouping.rows[is_ready], runs.series[is_ready], ready["value"]
        )

    def _await(self, numbers: Ints) -> None:
        """A series that came late is waited for in the next row."""
        for name, value in {"awaited": True, "row": self.rows_made - 1, "step": 1, "period": 1}.items():
            self.series[name][numbers] = value

    def _skip(self, reason: Skip, samples: np.ndarray, skipped: Skipped) -> None:
        if len(samples):
            skipped.add(reason, self.names[samples["series"][0]], len(samples))


def _usual_wait(gaps: Floats) -> float:
    """Sensors that report on their own may be up to an interval apart."""
    known = np.sort(gaps[~np.isnan(gaps)])
    return min(max(WAIT_S, 1.5 * float(known[(len(known) - 1) // 2])), MAX_WAIT_S) if len(known) else WAIT_S


def _excess(rows: Ints) -> int:
    """How many rows must go for the rest to fit."""
    if len(rows) <= MAX_WAITING:
        return 0
    return int(np.searchsorted(np.cumsum(np.bincount(rows)), len(rows) - MAX_WAITING)) + 1
