"""From what a detector made of each series to a data set's measures."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from benchmarks.series import Series
from eigenstream.batch import Batch, Floats
from eigenstream.evaluation import measures
from eigenstream.evaluation.measures import AlertCounts, Flags, RowCounts, Spans

BATCH_ROWS = 2000


@dataclass(frozen=True)
class Run:
    """What a detector made of one whole series."""

    score: Floats
    anomalous: Flags
    incidents: Spans
    causes: Sequence[Sequence[str]] = ()  # for each incident, its features by rank
    cpu_seconds: float = math.nan


@dataclass(frozen=True)
class Measures:
    auc_pr: float
    alerts: AlertCounts
    rows: RowCounts
    cause_hits: list[float]  # one for each event with labelled causes that an incident touched
    events_with_causes: int
    microseconds_a_row: float


def stream(detector, batch: Batch) -> Run:
    started = time.process_time()
    results = [detector.process(batch[row : row + BATCH_ROWS]) for row in range(0, len(batch), BATCH_ROWS)]
    cpu_seconds = time.process_time() - started
    incidents = {each.number: each for result in results for each in result.incidents}.values()
    return Run(
        score=np.concatenate([result.scores.score for result in results]),
        anomalous=np.concatenate([result.scores.anomalous for result in results]),
        incidents=measures.spans_of(incidents),
        causes=[[cause.feature for cause in each.causes] for each in incidents],
        cpu_seconds=cpu_seconds,
    )


def judge(data_set: Sequence[Series], runs: Sequence[Run]) -> Measures:
    areas, alerts, rows, hits = [], AlertCounts(), RowCounts(), []
    for series, run in zip(data_set, runs, strict=True):
        judged = slice(series.n_train, None)
        labels = series.labels[judged]
        areas.append(measures.auc_pr(run.score[judged], labels))
        alerts += count_alerts(series, run.incidents)
        rows += RowCounts.of(run.anomalous[judged], labels)
        hits += cause_hits(series, run)
    cost = 1e6 * sum(run.cpu_seconds for run in runs) / sum(len(run.score) for run in runs)
    return Measures(mean(areas), alerts, rows, hits, sum(len(series.causes) for series in data_set), cost)


def count_alerts(series: Series, incidents: Spans) -> AlertCounts:
    labels = series.labels[series.n_train :]
    return AlertCounts.of(measures.runs(labels), incidents - series.n_train, len(labels))


def cause_hits(series: Series, run: Run) -> list[float]:
    """Each event is held against the causes of the first incident to touch it: what an operator reads."""
    if not series.causes or not run.causes:
        return []
    events = np.array([event[:2] for event in series.causes])
    return [
        measures.cause_hit_rate([series.batch.features[n] for n in labelled], run.causes[incident])
        for (_, _, labelled), incident in zip(
            series.causes, measures.first_to_touch(events, run.incidents), strict=True
        )
        if incident >= 0
    ]


def mean(values) -> float:
    """Of the values that are numbers."""
    return fmean([value for value in values if not math.isnan(value)] or [math.nan])
