"""The few recent scores that a stream's status carries for lists and metrics."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream_store.records import Status
from eigenstream_store.scores import LARGEST

SPARKLINE_POINTS, ROWS_PER_POINT = 48, 5
PEAK_SPAN_S, PEAK_SPANS = 10, 7


def note_scores(status: Status, first_row: int, scores: Floats, now: float) -> None:
    peak = float(np.fmax.reduce(scores))
    if np.isnan(peak):
        return
    start = int(now // PEAK_SPAN_S * PEAK_SPAN_S)
    peaks = {
        time: value for time, value in status.recent_peaks.items() if time > start - PEAK_SPANS * PEAK_SPAN_S
    }
    status.recent_peaks = peaks | {start: min(max(peak, peaks.get(start, 0.0)), LARGEST)}

    tail = scores[-SPARKLINE_POINTS * ROWS_PER_POINT :].tolist()
    for row, score in enumerate(tail, first_row + len(scores) - len(tail)):
        if score >= 0:  # not NaN
            status.score = min(score, LARGEST)
            if row % ROWS_PER_POINT == 0 or not status.sparkline:
                status.sparkline.append(round(status.score, 3))
            elif status.score > status.sparkline[-1]:
                status.sparkline[-1] = round(status.score, 3)
    del status.sparkline[:-SPARKLINE_POINTS]
