"""The measures of a stream whose rows and labels go by once, and may be too many to hold."""

from collections.abc import Iterable

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.results import Incident, Result
from eigenstream.evaluation.measures import AlertCounts, Flags, RowCounts, Spans, auc_pr, runs, spans_of

# Scores are counted by value, cut to 14 binary places: finer than the 1e-4 to which they are repeatable.
SCORE_BITS = ~np.int64(2 ** (52 - 14) - 1)


class Tally:
    """Judges the rows from `first_row` on. Memory grows with the events, and not with the rows."""

    def __init__(self, first_row: int = 0) -> None:
        self.first_row = first_row
        self.rows = 0
        self.row_counts = RowCounts()
        self._runs: list[Spans] = [np.empty((0, 2), np.int64)]
        self._keys = np.empty(0, np.int64)  # a score's bits, with the label in the lowest
        self._counts: Floats = np.empty(0)

    def add(self, result: Result, labels: Flags) -> None:
        judged = slice(max(self.first_row - result.first_row, 0), None)
        labels, score = labels[judged], np.nan_to_num(result.scores.score[judged])
        self.row_counts += RowCounts.of(result.scores.anomalous[judged], labels)
        if labels.any():
            self._runs.append(runs(labels) + self.first_row + self.rows)
        self.rows += len(labels)
        keys = np.concatenate([self._keys, score.view(np.int64) & SCORE_BITS | labels])
        self._keys, places = np.unique(keys, return_inverse=True)
        self._counts = np.bincount(places, np.append(self._counts, np.ones(len(labels)))).astype(float)

    @property
    def events(self) -> Spans:
        """In the stream's row numbers. An edge that occurs twice is only where a batch ended."""
        edges, times = np.unique(np.concatenate(self._runs), return_counts=True)
        return edges.compress(times == 1).reshape(-1, 2)

    @property
    def auc_pr(self) -> float:
        return auc_pr((self._keys & SCORE_BITS).view(np.float64), self._keys & 1 == 1, self._counts)

    def alert_counts(self, incidents: Iterable[Incident]) -> AlertCounts:
        return AlertCounts.of(self.events - self.first_row, spans_of(incidents) - self.first_row, self.rows)
