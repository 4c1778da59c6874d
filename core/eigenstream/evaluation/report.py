"""A backtest as one HTML page that needs no script and no other file."""

import heapq
from collections.abc import Sequence
from importlib.resources import files

import jinja2
import numpy as np

from eigenstream.detection.results import Cause, Incident
from eigenstream.evaluation import charts, summary
from eigenstream.evaluation.backtest import CHART_POINTS, Backtest, Outcome
from eigenstream.evaluation.envelope import Envelope
from eigenstream.formats.files import Recording

# These keep the page to a few megabytes, however long the recording is.
STREAMS_CHARTED = 20
FEATURES_CHARTED = 4
CLOSE_UPS = 48  # shared between the streams
CLOSE_UPS_A_STREAM = 8
CLOSE_UP_POINTS = 240
INCIDENTS_LISTED = 200  # for each stream

CELLS_A_READ = 200_000


class View:
    """Some features' readings over a range of a stream's rows."""

    def __init__(
        self, recording: Recording, stream: str | None, rows: range, features: Sequence[str], points: int
    ) -> None:
        self.times = Envelope(rows, points)
        self.readings = {feature: Envelope(rows, points) for feature in features}
        held = recording.features_of(stream)
        columns = {feature: held.index(feature) for feature in features if feature in held}
        step = max(CELLS_A_READ // len(held), 1)
        for start in rows[::step]:
            batch = recording.read(stream, start, min(start + step, rows.stop)).batch
            if batch.timestamps is not None:
                self.times.add(start, batch.timestamps)
            for feature, column in columns.items():
                self.readings[feature].add(start, batch.values[:, column])

    def chart_of(self, cause: Cause) -> charts.Chart:
        """A counter's cause is a rate, which has no place on a chart of its readings."""
        readings = self.readings[cause.feature]
        low, high = np.fmin.reduce(readings.low), np.fmax.reduce(readings.high)
        slack = 1e-6 * abs(cause.observed)
        return charts.reading_chart(
            readings, cause.expected if low - slack <= cause.observed <= high + slack else None
        )


class Section:
    """One stream's part of the page."""

    def __init__(self, outcome: Outcome, recording: Recording, close_ups: int) -> None:
        self.outcome = outcome
        worst = heapq.nlargest(INCIDENTS_LISTED, outcome.incidents.values(), key=lambda each: each.peak_score)
        self.incidents = sorted(worst, key=lambda each: each.number)
        self.close_ups = {each.number: _close_up(each, outcome, recording) for each in worst[:close_ups]}
        features = _most_blamed(worst, recording.features_of(outcome.name))
        self.overview = View(recording, outcome.name, range(outcome.rows), features, CHART_POINTS)

    def label_bands(self) -> list[tuple[int, int]]:
        """Labelled events, joined where they are closer than a chart can show."""
        bands: list[tuple[int, int]] = []
        for start, stop in self.outcome.tally.events.tolist() if self.outcome.tally else []:
            joins = bands and start - bands[-1][1] < self.outcome.rows / CHART_POINTS
            bands.append((bands.pop()[0] if joins else start, stop))
        return bands


def _close_up(incident: Incident, outcome: Outcome, recording: Recording) -> View:
    margin = max(incident.last_row - incident.first_row, 60)
    around = range(max(incident.first_row - margin, 0), min(incident.last_row + 1 + margin, outcome.rows))
    features = [cause.feature for cause in summary.main_causes(incident.causes)]
    return View(recording, outcome.name, around, features, CLOSE_UP_POINTS)


def _most_blamed(incidents: Sequence[Incident], features: Sequence[str]) -> list[str]:
    blame = dict.fromkeys(features, 0.0)
    for incident in incidents:
        for cause in incident.causes:
            blame[cause.feature] = blame.get(cause.feature, 0) + cause.share
    return heapq.nlargest(FEATURES_CHARTED, blame, key=blame.__getitem__)


def render(backtest: Backtest, title: str) -> str:
    """The page of a finished backtest. Reads the recording again, for only the readings that are charted."""
    recording = backtest.recording
    outcomes = sorted(backtest.outcomes.values(), key=lambda each: each.peak_score, reverse=True)
    charted = outcomes[:STREAMS_CHARTED]
    close_ups = min(CLOSE_UPS // len(charted), CLOSE_UPS_A_STREAM)
    pages = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    folder = files(__package__)
    return pages.from_string((folder / "report.html").read_text("utf-8")).render(
        title=title,
        style=(folder / "report.css").read_text("utf-8"),
        recording=recording,
        settings=backtest.settings.model_dump_json(exclude_defaults=True),
        outcomes=outcomes,
        sections=[Section(outcome, recording, close_ups) for outcome in charted],
        charts=charts,
        summary=summary,
    )
