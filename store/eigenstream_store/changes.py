"""What one commit writes for one stream."""

import random
from collections.abc import Sequence

import msgspec

from eigenstream_store import keys
from eigenstream_store.entries import Entry
from eigenstream_store.node import Argument
from eigenstream_store.records import EventType, IncidentRecord, SnapshotSummary, Status
from eigenstream_store.scores import PACKED
from eigenstream_store.streams import rank

ENTRY_OVERHEAD_BYTES = 64  # as in common.lua


class Changes:
    """Collects the steps of `commit.lua`. They take effect together, or not at all."""

    def __init__(self, stream: str, generation: str, last_commit: bytes) -> None:
        self.stream = stream
        self.generation = generation
        self.commit = random.randbytes(8)
        self._guard = (stream, generation, last_commit, self.commit)
        self._partition = keys.partition_of(stream)
        self._meta = keys.of_stream("meta", stream)
        self._steps: list[tuple[Argument, ...]] = []

    def arguments(self) -> list[Argument]:
        return [
            *self._guard,
            len(self._steps),
            *(each for step in self._steps for each in (len(step), *step)),
        ]

    def advance(self, entries: Sequence[Entry], scores: bytes) -> None:
        """Take these entries off the queue, and store the packed scores of their rows."""
        last, size = entries[-1], sum(len(entry.data) for entry in entries)
        self._step("advance", last.id, len(scores) // PACKED.itemsize, size, len(entries), last.arrived_at)
        if scores:
            self._step("XADD", self._key("scores"), f"{last.end_row}-0", "data", scores)

    def hold(self) -> None:
        """Leave the stream's entries queued, and give it no turn until it is due or gets another."""
        self._step("ZREM", self._shared("ready"), self.stream)
        self._step("ZREM", self._shared("waiting"), self.stream)

    def set_status(self, status: Status) -> None:
        self._step("HSET", self._meta, "status", msgspec.json.encode(status))
        self._step("ZADD", self._shared("ranks"), rank(status.state, status.score), self.stream)

    def set_features(self, features: Sequence[str]) -> None:
        self._step("HSET", self._meta, "features", msgspec.json.encode(features))

    def set_due(self, time: float | None) -> None:
        """Ask for a turn at this time, even if no rows come."""
        due = self._shared("due")
        self._step(*(("ZREM", due, self.stream) if time is None else ("ZADD", due, time, self.stream)))

    def add_to_total(self, name: str, amount: int) -> None:
        self._step("HINCRBY", self._shared("totals"), name, amount)

    def put_incident(self, incident: IncidentRecord, event: EventType | None) -> None:
        record = msgspec.json.encode(incident)
        self._step("incident", incident.id, incident.state, record)
        if event:
            self._step("event", event, record)

    def put_evidence(self, incident_id: str, evidence: bytes) -> None:
        self._step("evidence", incident_id, evidence)

    def put_snapshot(self, summary: SnapshotSummary, file: bytes) -> None:
        version = summary.version
        self._step(
            "HSET", self._key("snapshots"), version, msgspec.json.encode(summary), f"{version}:file", file
        )
        self._step("ZADD", self._key("versions"), summary.created_at, version)
        self._step("HSET", self._meta, "snapshot_bytes", len(file))
        self._step("trim")

    def put_checkpoint(self, checkpoint: bytes, offset: str) -> None:
        """Save the state as of the entry `offset`, which lets retention take the entries before it."""
        self._step("SET", self._key("checkpoint"), checkpoint)
        self._step("HSET", self._meta, "saved", offset)
        self._step("trim")

    def drop_entry(self, entry_id: str) -> None:
        self._step("XDEL", self._key("log"), entry_id)

    def set_row_costs(self, rows: int, entries: int, size: int) -> None:
        """Tell retention what a row costs to keep, from these figures for recent entries."""
        overhead = entries * ENTRY_OVERHEAD_BYTES / rows
        self._step(
            "HSET",
            self._meta,
            "row_bytes",
            size / rows + overhead,
            "score_bytes",
            PACKED.itemsize + overhead / 2,
        )

    def _step(self, *step: Argument) -> None:
        self._steps.append(step)

    def _key(self, kind: keys.StreamKey) -> str:
        return keys.of_stream(kind, self.stream)

    def _shared(self, kind: keys.PartitionKey) -> str:
        return keys.of_partition(kind, self._partition)
