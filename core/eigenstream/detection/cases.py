"""One incident while it is open."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.clock import Times
from eigenstream.detection.errors import MEAN, TYPICAL, beyond, excuse, undisturbed
from eigenstream.detection.expectation import expect, own_share
from eigenstream.detection.normal import Normal
from eigenstream.detection.part import Flags, Part, Singles
from eigenstream.detection.results import Cause, Incident, Resolution

RELEASE = 0.7  # an incident goes on while its score is above this
MOST_CAUSES = 32
_LEAST_SHARE = 0.0005
_CULPRIT_SHARE = 0.2  # of the highest blame
_DOUBTED_ERROR = 0.25


@dataclass
class Scored:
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

    @cached_property
    def faulty(self) -> Flags:
        """The rows that would keep an incident going by themselves, and not by the score's lag."""
        return np.minimum(self.normal.score(self.errors), self.scores) >= RELEASE

    @cached_property
    def readings(self) -> Floats:
        """Observed and expected."""
        usual = self.normal.rhythm.usual(self.times.stamps)
        doubted = undisturbed(np.maximum(self.errors, self.smoothed)) >= _DOUBTED_ERROR
        expected = expect(self.normal, self.values, doubted, usual, self.position)
        return np.array([np.where(np.isnan(self.values), expected, self.values), expected])

    @cached_property
    def blamable(self) -> Floats:
        """Each reading's error, less what is owed to a broken neighbour."""
        own = self.smoothed[:, MEAN] * own_share(self.normal, *self.readings)
        return np.maximum(undisturbed(self.smoothed), own)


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
        self.readings = np.zeros((2, width))  # observed and expected, where they were farthest apart
        self.disowned = np.zeros(width, bool)  # the features that belong to other incidents
        self.base = np.zeros((2, width), np.float32)  # the errors that earlier incidents had already brought
        self.is_echo = False  # whether its rows look wrong only beside the features of other incidents

    def begin(self, number: int, rows: Scored, at: int) -> None:
        self.number, self.first_row = number, int(rows.numbers[at])
        self.started_at, self.opened_elapsed = float(rows.times.stamps[at]), float(rows.times.elapsed[at])
        self.opened_position = self.held_position = rows.position + at

    @property
    def stands_alone(self) -> bool:
        return not self.disowned.any() and not self.base.any()

    @property
    def culprits(self) -> Flags:
        culprits: Flags = self.blame > _CULPRIT_SHARE * self.blame.max()
        return culprits

    def own(self, errors: Singles) -> Singles:
        """The errors that this incident answers for."""
        if self.stands_alone:
            return errors
        if self.is_echo:
            errors = np.maximum(undisturbed(errors)[:, None], excuse(errors))
        return np.where(self.disowned, excuse(errors), np.maximum(beyond(errors, self.base), excuse(errors)))

    def follow(self, rows: Scored, span: slice, scores: Floats) -> bool:
        """Take in these rows, with its own scores of them. Says whether there is anything new to report."""
        if len(held := (scores >= RELEASE).nonzero()[0]):
            self.held_position = rows.position + span.start + int(held[-1])
        if not len(anomalous := (scores >= 1).nonzero()[0] + span.start):
            return False
        self.last_row = int(rows.numbers[anomalous[-1]])
        self.last_anomalous_at = float(rows.times.stamps[anomalous[-1]])
        errors = np.minimum(self.own(rows.smoothed[anomalous])[:, MEAN], rows.blamable[anomalous])
        self.blame = np.maximum(self.blame, np.square(np.maximum(errors.max(axis=0) - TYPICAL[MEAN], 0)))
        if scores.max() > self.peak_score:
            peak = span.start + int(scores.argmax())
            self.peak_row, self.peak_score = int(rows.numbers[peak]), float(scores.max())
        readings = np.concatenate([self.readings[:, None], rows.readings[:, anomalous]], axis=1)
        farthest = np.abs(readings[0] - readings[1])[::-1].argmax(axis=0)
        self.readings = readings[:, -1 - farthest, np.arange(len(farthest))]
        return True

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
