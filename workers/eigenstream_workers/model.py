"""A stream's detector in a worker's memory, and what of it the store does not have yet."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from eigenstream.batch import Floats
from eigenstream.detection.detector import Detector
from eigenstream.detection.snapshot import Snapshot
from eigenstream_store.changes import ENTRY_OVERHEAD_BYTES, Changes
from eigenstream_store.entries import Entry
from eigenstream_store.records import SnapshotSummary, Status

SAVE_AFTER_S = 3600
SAVE_AFTER_ROWS = 8192  # bounds the time that a takeover spends replaying one stream
SNAPSHOT_EVERY_S = 1.0  # while a stream has a backlog; otherwise every change is published


@dataclass
class Unsaved:
    """The entries since the checkpoint, which recovery would have to replay."""

    rows: int = 0
    batches: int = 0
    row_bytes: int = 0
    order_bytes: int = 0
    orders: list[str] = field(default_factory=list)
    since: float = field(default_factory=time.monotonic)

    @property
    def bytes(self) -> int:
        return self.row_bytes + self.order_bytes + (self.batches + len(self.orders)) * ENTRY_OVERHEAD_BYTES

    def is_due(self, checkpoint_bytes: int) -> bool:
        is_old = self.bytes > 0 and time.monotonic() - self.since > SAVE_AFTER_S
        return is_old or self.rows >= SAVE_AFTER_ROWS or self.bytes >= checkpoint_bytes

    def add(self, entries: Sequence[Entry], rows: int) -> None:
        self.rows += rows
        for entry in entries:
            if entry.kind == "rows":
                self.batches += 1
                self.row_bytes += len(entry.data)
            else:
                self.orders.append(entry.id)
                self.order_bytes += len(entry.data)


class Model:
    def __init__(self, detector: Detector, published: Snapshot | None = None) -> None:
        self.detector = detector
        self.unsaved = Unsaved()
        self.must_save = False  # because replay would not lead to this state
        self._basis: tuple[Floats, Sequence[str]] | None = None
        if published is not None:
            self._basis = (published.components, published.features)

    def save(self, changes: Changes, offset: str) -> None:
        unsaved, self.unsaved, self.must_save = self.unsaved, Unsaved(), False
        if unsaved.rows:
            changes.set_row_costs(unsaved.rows, unsaved.batches, unsaved.row_bytes)
        changes.put_checkpoint(self.detector.checkpoint(), offset)
        for order in unsaved.orders:  # retention goes by rows, so it would never reach these
            changes.drop_entry(order)

    def publish(self, status: Status, changes: Changes, now: float, *, has_backlog: bool) -> None:
        """Write a new snapshot, if there is something new to show."""
        if self.detector.revision == status.snapshot_revision:
            return
        if has_backlog and now - status.snapshot_at < SNAPSHOT_EVERY_S:
            return
        if (snapshot := self.detector.snapshot()) is None:
            return
        status.version += 1
        status.snapshot_revision, status.snapshot_at = self.detector.revision, now
        snapshot.version = status.version
        file = snapshot.to_bytes()
        summary = SnapshotSummary(
            version=status.version,
            created_at=now,
            rows_learned=snapshot.rows_learned,
            n_features=len(snapshot.features),
            n_components=len(snapshot.components),
            models=snapshot.model_names,
            bytes=len(file),
            drift_degrees=snapshot.drift_from(*self._basis) if self._basis else None,
        )
        changes.put_snapshot(summary, file)
        self._basis = (snapshot.components, snapshot.features)
