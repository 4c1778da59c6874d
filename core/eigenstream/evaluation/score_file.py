"""A backtest's scores as CSV, one line for each row."""

import csv
from collections.abc import Iterable
from itertools import repeat
from typing import TextIO

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.results import Reason
from eigenstream.evaluation.backtest import Step
from eigenstream.formats.spreadsheet import as_text

REASONS = {reason.value: reason.name.lower() for reason in Reason} | {Reason.SCORED.value: ""}


class ScoreFile:
    def __init__(self, file: TextIO) -> None:
        self._writer = csv.writer(file)
        self._has_header = False

    def write(self, step: Step) -> None:
        columns = _columns(step)
        if not self._has_header:
            self._writer.writerow(columns)
            self._has_header = True
        self._writer.writerows(zip(*columns.values(), strict=True))


def _columns(step: Step) -> dict[str, Iterable[object]]:
    part, scores, rows = step.part, step.result.scores, len(step.part.batch)
    stream = {} if part.stream is None else {"stream": repeat(as_text(part.stream), rows)}
    label = {} if part.labels is None else {"label": (part.labels > 0).astype(int).tolist()}
    return {
        **stream,
        "row": range(step.result.first_row, step.result.first_row + rows),
        "timestamp": repeat("", rows) if part.batch.timestamps is None else _times(part.batch.timestamps),
        "score": _numbers(scores.score),
        "pca_error": _numbers(scores.pca_error),
        "autoencoder_error": _numbers(scores.autoencoder_error),
        "anomalous": scores.anomalous.astype(int).tolist(),
        "reason": map(REASONS.get, scores.reason.tolist()),
        **label,
    }


def _numbers(values: Floats) -> list[str]:
    return [f"{value:.7g}" if value == value else "" for value in values.tolist()]


def _times(seconds: Floats) -> list[str]:
    """ISO 8601 in UTC, with a fraction only on the rows that have one."""
    moments = (seconds * 1e6).round().astype("datetime64[us]")
    texts = np.datetime_as_string(moments, timezone="UTC").tolist()
    return ["" if text == "NaT" else text.replace(".000000", "") for text in texts]
