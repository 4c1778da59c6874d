"""A stream as a worker holds it between turns."""

import time
from dataclasses import dataclass, field

from eigenstream_store.changes import Changes
from eigenstream_store.records import Status
from eigenstream_store.settings import StreamSettings
from eigenstream_store.streams import StreamRecord
from eigenstream_store.turns import Work
from eigenstream_workers.model import Model
from eigenstream_workers.silence import overdue_at


@dataclass
class LiveStream:
    """Runs ahead of the store from a turn until its commit. If that fails, `last_commit` gives it away."""

    name: str
    generation: str
    last_commit: bytes
    offset: str
    rows_scored: int
    created_at: float
    settings: StreamSettings
    features: tuple[str, ...]
    status: Status
    model: Model | None = None  # loaded only when there are entries for it
    nbytes: int = 0
    used_at: float = field(default_factory=time.monotonic)
    _weighed: tuple[int, int] | None = None  # the second, and the detector's revision

    @classmethod
    def of(cls, record: StreamRecord) -> LiveStream:
        return cls(
            record.name,
            record.generation,
            record.last_commit,
            record.offset,
            record.count("rows_scored"),
            record.created_at,
            record.settings,
            record.features,
            record.status,
        )

    def expires_at(self, listening_since: float) -> float | None:
        if (after := self.settings.expire_after) is None:
            return None
        return overdue_at(self.status.pace.last_at or self.created_at, after, listening_since)

    def is_current(self, work: Work) -> bool:
        return (self.generation, self.last_commit) == (work.generation, work.last_commit)

    def note_use(self, model: Model) -> None:
        self.used_at = time.monotonic()
        if (now := (int(self.used_at), model.detector.revision)) != self._weighed:
            self.nbytes, self._weighed = model.detector.nbytes, now

    def begin_changes(self) -> Changes:
        changes = Changes(self.name, self.generation, self.last_commit)
        self.last_commit = changes.commit
        return changes

    def save(self) -> Changes:
        changes = self.begin_changes()
        if self.model:
            self.model.save(changes, self.offset)
        return changes
