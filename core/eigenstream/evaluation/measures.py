"""How well scores and incidents agree with labels. No measure here uses point adjustment.

An *event* is a run of rows labelled anomalous. A *span* is a first row and the row after the last; arrays of
spans have the shape (n, 2). Counts add up, so that several series can be pooled.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from eigenstream.batch import Floats
from eigenstream.detection.results import Incident

Flags = NDArray[np.bool_]
Spans = NDArray[np.int64]


def auc_pr(score: Floats, labels: Flags, weights: Floats | None = None) -> float:
    """Average precision, in which a row without a score counts as 0. NaN if no row is labelled."""
    from sklearn.metrics import average_precision_score  # takes a second, and only labels need it

    if not labels.any():
        return math.nan
    return float(average_precision_score(labels, np.nan_to_num(score), sample_weight=weights))


def runs(flags: Flags) -> Spans:
    """The spans of consecutive true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def spans_of(incidents: Iterable[Incident]) -> Spans:
    return np.array([(each.first_row, each.last_row + 1) for each in incidents], np.int64).reshape(-1, 2)


def first_to_touch(events: Spans, incidents: Spans) -> NDArray[np.int64]:
    """For each event, the index of the earliest incident that shares a row with it, or -1."""
    order = np.argsort(incidents[:, 0], kind="stable")
    reach = np.maximum.accumulate(incidents[order, 1])
    candidates = np.searchsorted(reach, events[:, 0], side="right")
    started_in_time = np.searchsorted(incidents[order, 0], events[:, 1])
    return np.where(candidates < started_in_time, np.append(order, -1)[candidates], -1)


def rows_covered(spans: Spans) -> int:
    """The number of rows in at least one span."""
    starts, ends = spans[np.argsort(spans[:, 0])].T
    reach = np.maximum.accumulate(np.append(0, ends))
    return int(np.maximum(reach[1:] - np.maximum(starts, reach[:-1]), 0).sum())


@dataclass(frozen=True, slots=True)
class AlertCounts:
    """Incidents against events. A second incident for one event costs, and so does one that stays open."""

    events: int = 0
    incidents: int = 0
    useful_incidents: int = 0  # the first to touch some event
    normal_rows: int = 0
    normal_rows_in_incidents: int = 0
    delays: tuple[int, ...] = ()  # for each event found, the rows before its first incident began

    @classmethod
    def of(cls, events: Spans, incidents: Spans, rows: int) -> AlertCounts:
        """Count over rows 0 to `rows`. An incident that began earlier counts for the part inside."""
        incidents = incidents[(incidents[:, 1] > 0) & (incidents[:, 0] < rows)].clip(0, rows)
        first = first_to_touch(events, incidents)
        found = first >= 0
        delays = np.maximum(incidents[first[found], 0] - events[found, 0], 0)
        labelled = rows_covered(events)
        return cls(
            events=len(events),
            incidents=len(incidents),
            useful_incidents=len(np.unique(first[found])),
            normal_rows=rows - labelled,
            normal_rows_in_incidents=rows_covered(np.concatenate([events, incidents])) - labelled,
            delays=tuple(delays.tolist()),
        )

    def __add__(self, other: AlertCounts) -> AlertCounts:
        return AlertCounts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def events_found(self) -> int:
        return len(self.delays)

    @property
    def recall(self) -> float:
        return _share(self.events_found, self.events)

    @property
    def precision(self) -> float:
        quiet = 1 - _share(self.normal_rows_in_incidents, self.normal_rows)
        return _share(self.useful_incidents, self.incidents) * quiet

    @property
    def f1(self) -> float:
        return _share(2 * self.precision * self.recall, self.precision + self.recall)

    @property
    def median_delay(self) -> float:
        """In rows, over the events found. NaN if none was."""
        return float(np.median(self.delays)) if self.delays else math.nan


@dataclass(frozen=True, slots=True)
class RowCounts:
    """Flags against labels, row by row, as the SKAB benchmark judges detectors."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0
    quiet: int = 0

    @classmethod
    def of(cls, anomalous: Flags, labels: Flags) -> RowCounts:
        quiet, misses, false_alarms, hits = np.bincount(2 * anomalous + labels, minlength=4).tolist()
        return cls(hits, false_alarms, misses, quiet)

    def __add__(self, other: RowCounts) -> RowCounts:
        return RowCounts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        return _share(2 * self.hits, 2 * self.hits + self.false_alarms + self.misses)

    @property
    def false_alarm_rate(self) -> float:
        return _share(self.false_alarms, self.false_alarms + self.quiet)

    @property
    def missed_alarm_rate(self) -> float:
        return _share(self.misses, self.misses + self.hits)


def cause_hit_rate[T](labelled: Collection[T], ranked: Sequence[T]) -> float:
    """The share of an event's m labelled causes that are among the m features ranked first."""
    causes = set(labelled)
    return _share(len(causes.intersection(ranked[: len(causes)])), len(causes))


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
