"""The detector over recorded rows, exactly as it would have met them live."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.detector import Detector
from eigenstream.detection.results import Incident, Result
from eigenstream.detection.settings import Settings
from eigenstream.detection.snapshot import Snapshot
from eigenstream.errors import InputError
from eigenstream.evaluation.envelope import Envelope
from eigenstream.evaluation.measures import Flags
from eigenstream.evaluation.tally import Tally
from eigenstream.formats.files import Part, Recording

CHART_POINTS = 900


@dataclass
class Outcome:
    """What became of one stream. `name` is None without a stream column, and `tally` without labels."""

    name: str | None
    rows: int
    score: Envelope
    times: Envelope
    rows_scored: int = 0
    incidents: dict[int, Incident] = field(default_factory=dict)
    tally: Tally | None = None

    @property
    def peak_score(self) -> float:
        return float(np.fmax.reduce(self.score.high, initial=0))


@dataclass(frozen=True)
class Step:
    """A part of the recording with its scores. `finished` is the stream's detector, after its last row."""

    part: Part
    result: Result
    finished: Detector | None


class Backtest:
    """Iterate over `run()`, and then read `outcomes`. Each stream has a detector of its own."""

    def __init__(
        self,
        recording: Recording,
        settings: Settings | None = None,
        start_from: Snapshot | None = None,
        judge_from: int = 0,
    ) -> None:
        self.recording = recording
        self.settings = settings or Settings()
        self.start_from = start_from
        self.judge_from = judge_from
        self.outcomes = {
            name: Outcome(
                name, rows, Envelope(range(rows), CHART_POINTS), Envelope(range(rows), CHART_POINTS)
            )
            for name, rows in recording.streams.items()
        }

    def run(self) -> Iterator[Step]:
        for name, parts in groupby(self.recording.parts(), key=lambda part: part.stream):
            detector, outcome = self._new_detector(), self.outcomes[name]
            for part in parts:
                result = detector.process(part.batch)
                self._record(outcome, part, result)
                finished = result.first_row + len(part.batch) == outcome.rows
                yield Step(part, result, detector if finished else None)

    def _new_detector(self) -> Detector:
        detector = Detector(self.settings)
        if self.start_from is not None:
            detector.restore(self.start_from)
        return detector

    def _record(self, outcome: Outcome, part: Part, result: Result) -> None:
        outcome.rows_scored += int(np.isfinite(result.scores.score).sum())
        outcome.incidents |= {incident.number: incident for incident in result.incidents}
        outcome.score.add(result.first_row, result.scores.score)
        if part.batch.timestamps is not None:
            outcome.times.add(result.first_row, part.batch.timestamps)
        if part.labels is not None:
            outcome.tally = outcome.tally or Tally(self.judge_from)
            outcome.tally.add(result, _as_flags(part.labels, result.first_row))


def _as_flags(labels: Floats, first_row: int) -> Flags:
    """Negative labels are refused: -1 means anomalous in some conventions, and normal in others."""
    if (negative := np.flatnonzero(labels < 0)).size:
        raise InputError(
            f"the label is {labels[negative[0]]:g}. Label anomalous rows 1, and normal rows 0 or not at all.",
            row=first_row + int(negative[0]),
        )
    return labels > 0
