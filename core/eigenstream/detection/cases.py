"""One incident while it is open."""

from typing import NamedTuple

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.clock import Times
from eigenstream.detection.exact import add_rows
from eigenstream.detection.history import TYPICAL_ERROR
from eigenstream.detection.normal import Normal
from eigenstream.detection.part import Part, Singles
from eigenstream.detection.results import Cause, Incident, Resolution

RELEASE = 0.7  # an incident goes on while its score is above this
MOST_CAUSES = 20
_LEAST_SHARE = 0.002
_SUSPECT_SHARE = 0.5  # of the worst feature's error


class Scored(NamedTuple):
    """Consecutive rows that were scored by one model. `position` counts the rows scored before them."""

    normal: Normal
    position: int
    numbers: np.ndarray
    values: Floats
    """With a missing reading holding the one before, as its error does."""
    times: Times
    errors: Singles
    smoothed: Singles
    scores: Floats


class Case(Part):
    def __init__(self, width: int) -> None:
        self.number = 0
        self.kind = "anomaly"
        self.verdict = ""
        self.first_row = self.last_row = self.peak_row = 0
        self.peak_score = 0.0
        self.started_at = self.last_anomalous_at = np.nan
        self.opened_position = self.held_position = 0
        self.opened_elapsed = 0.0
        self.blame = np.zeros(width)
        self.readings = np.zeros((2, width))  # observed and expected, at the peak
        self.disowned = np.zeros(width, bool)  # the features that belong to other incidents
        self.base = np.zeros(width, np.float32)  # the errors that earlier incidents had already brought

    def begin(self, number: int, rows: Scored, at: int) -> None:
        self.number, self.first_row = number, int(rows.numbers[at])
        self.started_at, self.opened_elapsed = float(rows.times.stamps[at]), float(rows.times.elapsed[at])
        self.opened_position = self.held_position = rows.position + at

    def own(self, errors: Singles) -> Singles:
        """The errors that this incident answers for."""
        usual = np.minimum(errors, np.float32(TYPICAL_ERROR))
        return np.where(self.disowned, usual, np.maximum(errors - self.base, usual))

    def follow(self, rows: Scored, span: slice, scores: Floats) -> bool:
        """Take in these rows, with its own scores of them. Says whether there is anything new to report."""
        if len(held := (scores >= RELEASE).nonzero()[0]):
            self.held_position = rows.position + span.start + int(held[-1])
        if not len(anomalous := (scores >= 1).nonzero()[0] + span.start):
            return False
        self.last_row = int(rows.numbers[anomalous[-1]])
        self.last_anomalous_at = float(rows.times.stamps[anomalous[-1]])
        errors = self.own(rows.smoothed[anomalous])
        self.blame = add_rows(self.blame, np.square(np.maximum(errors - np.float32(TYPICAL_ERROR), 0)))
        if scores.max() > self.peak_score:
            peak = span.start + int(scores.argmax())
            self.peak_row, self.peak_score = int(rows.numbers[peak]), float(scores.max())
            self._explain(rows, peak)
        return True

    def _explain(self, rows: Scored, at: int) -> None:
        normal, row = rows.normal, slice(at, at + 1)
        errors = rows.smoothed[row]
        suspects = errors >= _SUSPECT_SHARE * self.own(errors).max()
        slots = normal.rhythm.slots(rows.times.stamps[row])
        expected = normal.expect(
            rows.values[row], suspects, 0.0 if slots is None else normal.rhythm.level[slots]
        )
        self.readings = np.concatenate(
            [np.where(np.isnan(rows.values[row]), expected, rows.values[row]), expected]
        )

    def describe(self, features: tuple[str, ...], end: tuple[Resolution, float] | None = None) -> Incident:
        """As it stands, or as resolved for this reason at this time."""
        shares = self.blame / (self.blame.sum() or 1.0)
        ranked = np.argsort(-shares, kind="stable")[:MOST_CAUSES]
        ranked = ranked[: max(int((shares[ranked] >= _LEAST_SHARE).sum()), 1)]
        figures = zip(
            ranked.tolist(), shares[ranked].tolist(), *self.readings[:, ranked].tolist(), strict=True
        )
        return Incident(
            number=self.number,
            kind="drift" if self.kind == "drift" else "anomaly",
            state="resolved" if end else "open",
            first_row=self.first_row,
            last_row=self.last_row,
            peak_row=self.peak_row,
            peak_score=self.peak_score,
            causes=tuple(Cause(features[place], *rest) for place, *rest in figures),
            started_at=_moment(self.started_at),
            last_anomalous_at=_moment(self.last_anomalous_at),
            resolved_at=_moment(end[1]) if end else None,
            resolution=end[0] if end else None,
            verdict="fault" if self.verdict == "fault" else "normal" if self.verdict else None,
        )


def _moment(stamp: float) -> float | None:
    return None if stamp != stamp else stamp
