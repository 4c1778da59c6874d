"""From scores to incidents: one opening and one resolution for each fault."""

from typing import Self

import numpy as np

from eigenstream.detection.block import SAMPLE_ROWS, Stay
from eigenstream.detection.cases import RELEASE, Case, Scored
from eigenstream.detection.errors import MEAN, TYPICAL, WORST, distance, excuse, undisturbed
from eigenstream.detection.exact import TILE
from eigenstream.detection.normal import Normal
from eigenstream.detection.part import Flags, Part
from eigenstream.detection.results import Incident, Resolution
from eigenstream.detection.scoring import row_errors
from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices

QUIET_ROWS = 96
SETTLING_ROWS = 64  # for which a fault must have stopped spreading, before more counts as another
NOVELTY = 1.1
_GROWTH, _NOTABLE = 0.4, 1.0  # errors
_MOST_OPEN = 8
_LONGEST_BURST_SECONDS = 20 * 3600


class Episode(Part):
    """What is remembered from the opening of an incident until none is open."""

    def __init__(self, width: int) -> None:
        self.spread_at = 0  # the position at which the fault last grew or reached another feature
        self.sample = np.zeros((0, width))  # the latest rows that were faulty
        self.trail = np.zeros((0, width))  # one of those from each of the latest reviews
        # The highest errors since the last review, in the one before, and earlier.
        self.peaks = np.zeros((3, 2, width), np.float32)


class Incidents:
    """Opens an incident at once. All else is reviewed after every `TILE`th row, which keeps it cheap."""

    def __init__(self, next_number: int = 0) -> None:
        self.next_number = next_number
        self.open: list[Case] = []
        self.episode = Episode(1)
        self._changed: dict[int, tuple[Case, tuple[str, ...]]] = {}
        self._resolved: list[Incident] = []

    def follow(self, rows: Scored) -> tuple[Flags, Flags, list[Stay]]:
        """Which rows are healthy and which brief, and the steady states that ended by themselves."""
        healthy, brief = np.ones((2, len(rows.scores)), bool)
        start, ended = 0, []
        while start < len(healthy):
            if not self.open:
                if not len(anomalous := (rows.scores[start:] >= 1).nonzero()[0]):
                    break
                start += int(anomalous[0])
                self.episode = Episode(rows.values.shape[1])
                self._begin(rows, start)
            review = start + TILE - (rows.position + start) % TILE
            span = slice(start, min(review, len(healthy)))
            healthy[span], brief[span] = rows.scores[span] < RELEASE, self._is_brief(rows, span)
            self._follow(rows, span)
            if span.stop == review:
                ended += self._review(rows, review - 1)
            start = span.stop
        return healthy, brief, ended

    def _begin(self, rows: Scored, at: int) -> Case:
        case = Case(rows.values.shape[1])
        case.begin(self.take_number(), rows, at)
        self.open.append(case)
        self.episode.spread_at = case.opened_position
        return case

    def take_number(self) -> int:
        self.next_number += 1
        return self.next_number - 1

    def _is_brief(self, rows: Scored, span: slice) -> Flags:
        brief: Flags = rows.times.elapsed[span] < self.open[0].opened_elapsed + _LONGEST_BURST_SECONDS
        return brief & all(case.verdict != "fault" for case in self.open)

    def _follow(self, rows: Scored, span: slice) -> None:
        episode, smoothed = self.episode, rows.smoothed[span]
        held = rows.faulty[span]
        episode.sample = np.concatenate([episode.sample, rows.values[span][held]])[-SAMPLE_ROWS:]
        episode.peaks = np.array([np.maximum(episode.peaks[0], smoothed.max(axis=0)), *episode.peaks[1:]])
        for case in self.open:
            alone = case.stands_alone
            if case.follow(rows, span, rows.scores[span] if alone else rows.normal.score(case.own(smoothed))):
                self.touch(case, rows.normal.features)

    def _review(self, rows: Scored, at: int) -> list[Stay]:
        position, ended = rows.position + at, []
        if position - self.episode.spread_at >= SETTLING_ROWS and len(self.open) < _MOST_OPEN:
            self._look_for_another(rows, at)
        self.episode.trail = np.concatenate([self.episode.trail, self.episode.sample[-1:]])[-SAMPLE_ROWS:]
        for case in self.open:
            case.is_echo = len(self.open) > 1 and self._is_echo(case, rows.normal)
        latest, before, earlier = self.episode.peaks
        if (before[WORST] > np.maximum(earlier[WORST] + _GROWTH, _NOTABLE)).any():
            self.episode.spread_at = position - TILE
        self.episode.peaks = np.array([0 * latest, latest, np.maximum(before, earlier)])
        for case in [case for case in self.open if position - case.held_position >= QUIET_ROWS]:
            if len(self.open) == 1 and not case.verdict and len(self.episode.sample) == SAMPLE_ROWS:
                ended.append(Stay(self.episode.sample, case.opened_position, case.held_position))
            self.resolve(case, rows.normal.features, "recovered", float(rows.times.stamps[at]))
        return ended

    def _is_echo(self, case: Case, normal: Normal) -> bool:
        """A broken reading makes its neighbours look wrong, and would keep their incident from ending."""
        hidden = np.any([other.culprits for other in self.open if other is not case], axis=0)
        if not len(rows := np.where(hidden & case.disowned, np.nan, self.episode.sample[-TILE:])):
            return False
        errors = row_errors(normal, rows)[0].mean(axis=0, keepdims=True)
        return bool(normal.score(np.where(case.disowned, excuse(errors), errors))[0] < RELEASE)

    def _look_for_another(self, rows: Scored, at: int) -> None:
        """Open another incident if features that were no part of the fault so far would page by themselves."""
        errors, known = rows.smoothed[at : at + 1], self.episode.peaks[2]
        fresh = distance(errors[0, WORST]) > 2 * distance(known[WORST])
        growth = undisturbed(errors)[0] - known[MEAN]
        fresh, grown = fresh | (growth > _NOTABLE), growth > _GROWTH
        if not fresh.any() or any((grown & case.culprits).any() for case in self.open):
            return
        candidate = Case(len(fresh))
        candidate.disowned, candidate.base = ~fresh, known.copy()
        score = rows.normal.score(candidate.own(errors))
        if score[0] >= NOVELTY and self._is_echo(candidate, rows.normal):
            candidate.is_echo = True
            score = rows.normal.score(candidate.own(errors))
        if score[0] < NOVELTY:
            return
        for case in self.open:
            case.disowned = case.disowned | fresh
        case = self._begin(rows, at)
        case.disowned, case.base = candidate.disowned, candidate.base
        case.follow(rows, slice(at, at + 1), score)
        self.touch(case, rows.normal.features)

    def overdue(self, position: int, elapsed: float, accept_after: float) -> list[Case]:
        """The incidents that have lasted this long without a verdict, and still go on."""
        return [
            case
            for case in self.open
            if not case.verdict
            and elapsed - case.opened_elapsed >= accept_after
            and position - case.held_position <= TILE <= position - case.opened_position
        ]

    def resolve(self, case: Case, features: tuple[str, ...], resolution: Resolution, stamp: float) -> None:
        self._changed.pop(case.number, None)
        self._resolved.append(case.describe(features, (resolution, stamp)))
        if case not in self.open:
            return
        self.open.remove(case)
        if not self.open:
            self.episode = Episode(1)
            return
        # Its features go back to the oldest incident, which stands for all that no later one has claimed.
        self.open[0].disowned = self.open[0].disowned & case.disowned
        self.open[0].base = 0 * self.open[0].base
        self.episode.peaks = np.where(case.disowned, self.episode.peaks, TYPICAL)

    def touch(self, case: Case, features: tuple[str, ...]) -> None:
        self._changed[case.number] = case, features

    def take_changes(self) -> tuple[Incident, ...]:
        """The latest state of each incident that has changed since the last call."""
        if not self._changed and not self._resolved:
            return ()
        changes = self._resolved + [case.describe(features) for case, features in self._changed.values()]
        self._changed, self._resolved = {}, []
        return tuple(sorted(changes, key=lambda incident: incident.number))

    def select(self, source: Indices, features: tuple[str, ...]) -> None:
        self.open = [case.select(source) for case in self.open]
        self._changed |= {case.number: (case, features) for case in self.open}
        if self.open:
            self.episode = self.episode.select(source)
            self.episode.sample = np.where(source < 0, np.nan, self.episode.sample)
            self.episode.trail = np.where(source < 0, np.nan, self.episode.trail)

    def get_state(self) -> State:
        state: State = {"next_number": self.next_number, "open": [case.get_state() for case in self.open]}
        return state | {"episode": self.episode.get_state()} if self.open else state

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        incidents = cls(int(state["next_number"]))
        incidents.open = [Case.from_state(case, width) for case in state["open"]]
        if incidents.open:
            incidents.episode = Episode.from_state(state["episode"], width)
        return incidents
