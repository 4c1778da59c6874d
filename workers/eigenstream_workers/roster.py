"""The streams of one partition that a worker has in memory: loading them, and coping with those that fail."""

import logging
from collections.abc import Container

from eigenstream.errors import StateError
from eigenstream_store.changes import Changes
from eigenstream_store.store import Store
from eigenstream_store.turns import Work
from eigenstream_workers.live import LiveStream
from eigenstream_workers.recovery import recover
from eigenstream_workers.turn import StepError

logger = logging.getLogger(__name__)

RETRY_HELD_AFTER_S = 60


class HeldError(Exception):
    """The stream cannot go on. Committing `changes` says why, and leaves its state and queue as they are."""

    def __init__(self, live: LiveStream, work: Work, reason: str) -> None:
        super().__init__(reason)
        if live.status.error != reason:
            logger.error("Stream %r is held. %s", live.name, reason)
        live.status.error = reason
        self.changes: Changes = live.begin_changes()
        self.changes.set_status(live.status)
        self.changes.hold()
        self.changes.set_due(work.now + RETRY_HELD_AFTER_S)


class Roster:
    def __init__(self, store: Store) -> None:
        self.streams: dict[str, LiveStream] = {}
        self._store = store
        # By generation, which no two streams share.
        self._bad_entries: dict[str, set[int]] = {}
        self._faults: dict[str, str] = {}

    async def get(self, work: Work) -> LiveStream | None:
        """The stream as of this work, or None if it has changed since that was read."""
        cached = self.streams.get(work.stream)
        if cached and cached.is_current(work) and (cached.model or not work.entries):
            return cached
        self.streams.pop(work.stream, None)
        record = await self._store.streams.find(work.stream)
        if record is None or not (live := LiveStream.of(record)).is_current(work):
            return None
        if fault := self._faults.pop(work.generation, None):
            raise HeldError(
                live, work, f"The worker failed on this stream ({fault}). Its log has the details."
            )
        try:
            live.model = await recover(self._store, record) if work.entries else None
        except StateError as error:
            raise HeldError(live, work, f"The saved state cannot be read. {error}") from error
        except MemoryError as error:
            raise HeldError(live, work, "The worker has too little memory to load it.") from error
        self.streams[work.stream] = live
        return live

    def bad_entries(self, work: Work) -> Container[int] | None:
        """None unless the stream's last turn failed."""
        return self._bad_entries.get(work.generation)

    def note_success(self, work: Work) -> None:
        self._bad_entries.pop(work.generation, None)

    def note_failure(self, work: Work, error: Exception) -> None:
        """The stream will be loaded afresh and its entries tried singly. One that fails alone is passed over."""
        logger.error("Stream %r failed in its turn", work.stream, exc_info=error)
        if not isinstance(error, StepError):
            self._faults[work.generation] = type(error).__name__
            return
        bad = self._bad_entries.setdefault(work.generation, set())
        if len(error.entries) == 1:
            bad.add(error.entries[0].sequence)
