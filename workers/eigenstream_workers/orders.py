"""Puts a log's entries to a detector. Live work and replay both go through here, so they cannot differ."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import msgspec

from eigenstream.detection.detector import Detector
from eigenstream.detection.results import Incident
from eigenstream.detection.snapshot import load
from eigenstream_store.entries import Entry
from eigenstream_store.records import VerdictOrder
from eigenstream_store.settings import parse_settings
from eigenstream_store.spans import Span


def steps(entries: Sequence[Entry], *, join: bool = True) -> Iterator[tuple[list[Entry], Span | None]]:
    """Group entries into steps: one order, or a run of batches with the same features joined into one span."""
    for _, run in groupby(
        entries, lambda each: each.features if join and each.kind == "rows" else each.sequence
    ):
        members = list(run)
        yield members, Span.of(members) if members[0].kind == "rows" else None


def obey(detector: Detector, order: Entry) -> Sequence[Incident]:
    """Carry out an entry that is not rows. Returns the incidents that it changed."""
    match order.kind:
        case "settings":
            return detector.configure(parse_settings(order.data).for_detector())
        case "verdict":
            verdict = read_verdict(order)
            return () if verdict.number is None else detector.give_verdict(verdict.number, verdict.verdict)
        case "restore":
            return detector.restore(load(order.data))
        case "baseline":
            return detector.set_baseline(load(order.data) if order.data else None) or ()
        case "reset":
            return detector.reset()
        case "rows" | "leave":
            return ()


def read_verdict(order: Entry) -> VerdictOrder:
    return msgspec.json.decode(order.data, type=VerdictOrder)
