"""The geometry of the report's charts. Places are percentages of the plot, from its top left."""

import math
from dataclasses import dataclass

import numpy as np

from eigenstream.batch import Floats
from eigenstream.evaluation.envelope import Envelope
from eigenstream.evaluation.measures import runs
from eigenstream.evaluation.summary import moment, reading

Ticks = list[tuple[float, str]]
TIME_FORMS = [(4 * 86_400, "%Y-%m-%d"), (600, "%b %d %H:%M"), (0, "%H:%M:%S")]  # by the seconds spanned


@dataclass(frozen=True)
class Chart:
    """`level` is where the dashed line goes: the alert threshold, or the expected reading."""

    rows: range
    path: str
    ticks: Ticks
    level: float | None

    def band(self, first_row: int, stop_row: int) -> tuple[float, float]:
        """The left edge and the width of a span of rows."""
        start, stop = max(first_row, self.rows.start), min(stop_row, self.rows.stop)
        return round(100 * (start - self.rows.start) / len(self.rows), 2), round(
            100 * (stop - start) / len(self.rows), 2
        )


def score_chart(score: Envelope) -> Chart:
    """On a scale of log(1 + score), so that the threshold can be seen beside a peak of thousands."""
    top = math.log1p(np.fmax.reduce(score.high, initial=2))
    decades = range(0, int(top / math.log(10)) + 1, math.ceil(top / 12))
    marks = [0, *(10.0**decade for decade in decades)] if top > math.log1p(10) else [0, 1, 2, 5]
    ticks = [(_down(math.log1p(mark), 0, top), f"{mark:g}") for mark in marks if math.log1p(mark) <= top]
    path = _path(np.log1p(score.low), np.log1p(score.high), 0, top)
    return Chart(score.rows, path, _uncrowded(ticks), _down(math.log(2), 0, top))


def reading_chart(readings: Envelope, expected: float | None = None) -> Chart:
    known = np.concatenate([readings.low, readings.high, [] if expected is None else [expected]])
    bottom, top = float(np.fmin.reduce(known)), float(np.fmax.reduce(known))
    if math.isnan(bottom):
        return Chart(readings.rows, "", [], None)
    ticks = [(_down(a, bottom, top), reading(a, b)) for a, b in [(bottom, top), (top, bottom)]]
    level = None if expected is None else _down(expected, bottom, top)
    return Chart(readings.rows, _path(readings.low, readings.high, bottom, top), _uncrowded(ticks), level)


def row_axis(times: Envelope, count: int) -> Ticks:
    """Rows are spaced evenly, as the detector met them, and named by their time if they have one."""
    spanned = np.fmax.reduce(times.high) - np.fmin.reduce(times.low)
    form = next((form for least, form in TIME_FORMS if spanned >= least), "")
    ticks = []
    for point in sorted({int(len(times.low) * (n + 0.5) / count) for n in range(count)}):
        seconds = times.low[point]
        text = f"row {times.first_row_of(point):,}" if np.isnan(seconds) else moment(seconds, form)
        ticks.append((round(100 * (point + 0.5) / len(times.low), 2), text))
    return ticks


def _down(value: float, bottom: float, top: float) -> float:
    height = top / 2 - bottom / 2  # halved, because the whole can overflow
    return round(94 - 88 * ((value / 2 - bottom / 2) / height), 1) if height else 50.0


def _uncrowded(ticks: Ticks) -> Ticks:
    """Leaves out each tick that would print over the next."""
    following = [place for place, _ in ticks[1:]] + [-math.inf]
    return [tick for tick, above in zip(ticks, following, strict=True) if tick[0] - above > 8]


def _path(low: Floats, high: Floats, bottom: float, top: float) -> str:
    """An outline along the highs and back along the lows, with a gap wherever there is no value."""

    def corners(values: Floats, points: range) -> list[str]:
        return [f"{100 * (n + 0.5) / len(values):.2f},{_down(float(values[n]), bottom, top)}" for n in points]

    stretches = [range(start, stop) for start, stop in runs(~np.isnan(high))]
    return "".join(f"M{' '.join(corners(high, each) + corners(low, each[::-1]))}Z" for each in stretches)
