"""Compares what the service did with what a Detector alone makes of the same rows."""

from dataclasses import dataclass, field

import numpy as np

from benchmarks.faults.rig import Rig
from benchmarks.faults.traffic import SCORE_COLUMNS, Caller, Sender, Traffic
from eigenstream.detection.detector import Detector
from eigenstream.detection.results import Incident, Result
from eigenstream_store import keys

SCORE_TOLERANCE = 1e-4  # relative


@dataclass
class Audit:
    rows: int = 0
    scores_compared: int = 0  # the others expired before their sender read them
    incidents: int = 0
    differences: list[str] = field(default_factory=list)


def audit(rig: Rig, traffic: Traffic) -> Audit:
    """Stops the workers, so that they save their models."""
    traffic.wait_until_scored()
    for worker in rig.workers[:]:
        rig.stop_worker(worker)
    found = Audit()
    for sender in traffic.senders:
        detector = Detector()
        expected = detector.process(sender.sent)
        found.rows += sender.accepted
        found.scores_compared += int(sender.was_read.sum())
        found.incidents += len(expected.incidents)
        checks = {
            "counts of rows": _counts_agree(traffic.caller, sender, detector),
            "scores": _scores_agree(sender, expected),
            "incidents": _incidents_agree(sender, expected.incidents),
            "models": _saved_model(rig, sender).checkpoint() == detector.checkpoint(),
        }
        found.differences += [
            f"{sender.stream}: the {what} differ" for what, same in checks.items() if not same
        ]
    metrics = traffic.caller.call("GET", "/metrics").text
    if any(f"\neigenstream_queue_{unit} 0.0\n" not in metrics for unit in ("rows", "bytes")):
        found.differences.append("the queues do not add up to nothing")
    if "Traceback" in rig.processes.logs():
        found.differences.append(f"a log in {rig.processes.folder} has a traceback")
    return found


def _counts_agree(caller: Caller, sender: Sender, detector: Detector) -> bool:
    stream = caller.get(sender.path)
    counts = [stream[f"rows_{name}"] for name in ("accepted", "scored", "learned", "failed")]
    return counts == [sender.accepted, sender.accepted, detector.rows_learned, 0]


def _scores_agree(sender: Sender, expected: Result) -> bool:
    table = np.column_stack([getattr(expected.scores, name) for name in SCORE_COLUMNS])
    rows = np.flatnonzero(sender.was_read)
    return np.allclose(sender.scores[rows], table[rows], rtol=SCORE_TOLERANCE, atol=1e-9, equal_nan=True)


def _incidents_agree(sender: Sender, expected: tuple[Incident, ...]) -> bool:
    sender.read_incidents()
    told = sorted(
        (each["first_row"], each["last_row"], each["state"], [cause["feature"] for cause in each["causes"]])
        for each in sender.incidents.values()
        if each["kind"] != "silence"
    )
    return told == sorted(
        (each.first_row, each.last_row, each.state, [cause.feature for cause in each.causes])
        for each in expected
    )


def _saved_model(rig: Rig, sender: Sender) -> Detector:
    """With the rows after the checkpoint, which a worker that never loaded the stream leaves in the log."""
    checkpoint = rig.client.get(keys.of_stream("checkpoint", sender.stream))
    detector = Detector.from_checkpoint(checkpoint) if checkpoint else Detector()
    if detector.rows_seen < sender.accepted:
        detector.process(sender.sent[detector.rows_seen :])
    return detector
