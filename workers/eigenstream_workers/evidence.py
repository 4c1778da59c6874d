"""Keeps the readings around the start of an incident, for the features that it blames."""

import numpy as np

from eigenstream.detection.snapshot import Snapshot
from eigenstream_store.evidence import Evidence
from eigenstream_store.records import IncidentRecord
from eigenstream_store.scores import PACKED
from eigenstream_store.spans import Span
from eigenstream_store.store import Store
from eigenstream_workers.compute import compute
from eigenstream_workers.turn import Turn

ROWS_BEFORE = 60
RETAKE_AFTER_ROWS = (10, 30, 120)  # the window ends with the last of these
FEATURES = 4


def _wanted(turn: Turn) -> list[IncidentRecord]:
    incidents = turn.casebook.begun_or_ended | {each.id: each for each in turn.live.status.open_incidents}
    return [incident for incident in incidents.values() if incident.causes and _is_due(incident, turn)]


def _is_due(incident: IncidentRecord, turn: Turn) -> bool:
    """At the opening, a few times while the window fills, and at an end that comes before it has."""
    retakes = [
        incident.first_row + rows for rows in RETAKE_AFTER_ROWS if incident.first_row + rows > turn.first_row
    ]
    if incident.opened_at == turn.work.now:
        return True
    return bool(retakes) and (incident.state == "resolved" or retakes[0] <= turn.live.rows_scored)


async def add_evidence(store: Store, turn: Turn) -> None:
    """Runs before the commit, whose retention may take these very rows."""
    if not turn.scores or turn.live.model is None or not (incidents := _wanted(turn)):
        return
    if (snapshot := await compute(turn.live.model.detector.snapshot)) is None:
        return
    for incident in incidents:
        end_row = min(incident.first_row + RETAKE_AFTER_ROWS[-1], turn.live.rows_scored)
        span = await store.log.rows(turn.live.name, max(0, incident.first_row - ROWS_BEFORE), end_row)
        if not set(span.batch.features).isdisjoint(snapshot.features):
            stored = await store.scores.read(turn.live.name, span.first_row, turn.first_row)
            scores = np.concatenate([stored.packed["score"], np.frombuffer(turn.scores, PACKED)["score"]])
            turn.changes.put_evidence(
                incident.id,
                await compute(_describe, snapshot, incident, span, scores, turn.first_row - len(stored)),
            )


def _describe(
    snapshot: Snapshot, incident: IncidentRecord, span: Span, scores: np.ndarray, first_scored: int
) -> bytes:
    features = [cause.feature for cause in incident.causes if cause.feature in snapshot.features][:FEATURES]
    columns = [snapshot.features.index(feature) for feature in features]
    explanation = snapshot.explain(span.batch)
    places = np.arange(span.first_row, span.end_row) - first_scored
    score = np.where(places >= 0, scores[places.clip(0)], np.nan)
    observed, expected = explanation.observed[:, columns], explanation.expected[:, columns]
    return Evidence(span.first_row, features, span.timestamps, score, observed, expected).to_bytes()
