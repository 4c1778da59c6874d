"""Compares a stream with a pinned healthy snapshot, which does not learn wear away."""

from typing import Self

import numpy as np

from eigenstream.batch import Batch, Floats
from eigenstream.detection.cases import RELEASE, Case
from eigenstream.detection.incidents import Incidents
from eigenstream.detection.snapshot import Snapshot
from eigenstream.formats.state import State

_LEAST_ROWS = 16
_FARTHEST = 5.0  # standard deviations


class Baseline:
    """Judges each block by its medians, so that only a departure that lasts counts."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.case: Case | None = None
        self.accepted = 0.0
        """The score that an operator has called normal."""

    def review(self, rows: Batch, last_row: int, sensitivity: float, incidents: Incidents) -> None:
        """Takes a block's healthy rows, with rates for counters."""
        if len(rows) < _LEAST_ROWS or set(rows.features).isdisjoint(self.snapshot.features):
            return
        assert rows.timestamps is not None
        stamp, distances = float(rows.timestamps[-1]), self.snapshot.departures(rows)
        score = float(distances.max()) / _FARTHEST * sensitivity / max(1.0, self.accepted / RELEASE)
        if score >= 1:
            explanation = self.snapshot.explain_rates(rows)
            observed, expected = explanation.observed, explanation.expected
            readings = np.median([np.where(np.isnan(observed), expected, observed), expected], axis=1)
            self._follow(score, distances, readings, (last_row, stamp), incidents)
        elif self.case is not None and score < RELEASE:
            incidents.resolve(self.case, self.snapshot.features, "recovered", stamp)
            self.case = None

    def _follow(
        self, score: float, distances: Floats, readings: Floats, now: tuple[int, float], incidents: Incidents
    ) -> None:
        if (case := self.case) is None:
            case = self.case = Case(len(distances))
            case.number, case.kind = incidents.take_number(), "drift"
            case.first_row, case.started_at = now
        case.last_row, case.last_anomalous_at = now
        case.blame, case.readings = np.square(np.maximum(distances - 1, 0.0)), readings
        if score > case.peak_score:
            case.peak_row, case.peak_score = case.last_row, score
        incidents.touch(case, self.snapshot.features)

    def accept(self, incidents: Incidents, stamp: float) -> None:
        """Resolve the drift. Only a wider departure will be reported."""
        if self.case is not None:
            self.accepted = self.case.peak_score * max(1.0, self.accepted / RELEASE)
            incidents.resolve(self.case, self.snapshot.features, "verdict", stamp)
            self.case = None

    def get_state(self) -> State:
        case = self.case and self.case.get_state()
        return {"snapshot": self.snapshot.get_state(), "case": case, "accepted": self.accepted}

    @classmethod
    def from_state(cls, state: State) -> Self:
        baseline = cls(Snapshot(state["snapshot"]))
        width = len(baseline.snapshot.features)
        baseline.case = Case.from_state(state["case"], width) if state["case"] else None
        baseline.accepted = float(state["accepted"])
        return baseline
