"""The few recent scores that a stream's status carries for lists and metrics."""

import math

import numpy as np

from eigenstream.batch import Floats
from eigenstream_store.records import Status
from eigenstream_store.scores import LARGEST

SPARKLINE_POINTS, ROWS_PER_POINT = 48, 5
PEAK_SPAN_S, PEAK_SPANS = 10, 7


def note_scores(status: Status, first_row: int, scores: Floats, now: float) -> None:
    if math.isnan(peak := float(np.fmax.reduce(scores))):
        return
    start, peaks = int(now // PEAK_SPAN_S * PEAK_SPAN_S), status.recent_peaks
    if start not in peaks:
        oldest = start - PEAK_SPANS * PEAK_SPAN_S
        peaks = status.recent_peaks = {time: value for time, value in peaks.items() if time > oldest}
    peaks[start] = min(max(peak, peaks.get(start, 0.0)), LARGEST)

    tail, points = np.minimum(scores[-SPARKLINE_POINTS * ROWS_PER_POINT :], LARGEST), status.sparkline
    latest = None
    for row, score in enumerate(tail.round(3).tolist(), first_row + len(scores) - len(tail)):
        if score >= 0:  # not NaN
            latest = row - first_row
            if row % ROWS_PER_POINT == 0 or not points:
                points.append(score)
            elif score > points[-1]:
                points[-1] = score
    if latest is not None:
        status.score = min(float(scores[latest]), LARGEST)
    del points[:-SPARKLINE_POINTS]
