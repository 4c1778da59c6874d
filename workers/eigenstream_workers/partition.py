"""Works through one partition's streams for as long as its lease is held."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress

from eigenstream_store.capacity import KB, MB
from eigenstream_store.changes import Changes
from eigenstream_store.errors import UnavailableError
from eigenstream_store.keys import HURRY
from eigenstream_store.leases import Lease
from eigenstream_store.signals import Watch
from eigenstream_store.store import Store
from eigenstream_store.turns import LeaseLostError, Work
from eigenstream_workers.allowance import Allowance
from eigenstream_workers.compute import compute
from eigenstream_workers.evidence import add_evidence
from eigenstream_workers.live import LiveStream
from eigenstream_workers.roster import HeldError, Roster
from eigenstream_workers.turn import Turn

logger = logging.getLogger(__name__)

BYTES_PER_TURN, BYTES_PER_STREAM = 1 * MB, 1 * MB
SAVES_PER_COMMIT = 8
AT_ONCE_S = 0.003
BUSY_FOR_S = 0.3
SMALL_TURN_BYTES, SMALL_TURN_STREAMS, LINGER_S = 128 * KB, 32, 0.25


class Partition:
    """All changes to its streams are made in `run`, one after another. Others only ask for them."""

    def __init__(self, store: Store, lease: Lease, allowance: Allowance) -> None:
        self.lease = lease
        self.roster = Roster(store)
        self._store = store
        self._allowance = allowance
        self._awake = asyncio.Event()
        self._hurried = Watch()
        self._was_small = self._has_more = False
        self._busy_until = 0.0
        self._to_save: dict[str, bool] = {}  # and whether to evict it then
        self._listening_since: float | None = None
        self._saving_s: float | None = None  # once it is asked to stop

    @property
    def is_busy(self) -> bool:
        """Whether it is in a large turn, or was a moment ago."""
        return self._busy_until > time.monotonic()

    @property
    def is_behind(self) -> bool:
        return self.is_busy and self._has_more and not self._was_small and self._saving_s is None

    def wake(self) -> None:
        self._awake.set()

    def hurry(self) -> None:
        """Someone waits for the next turn."""
        self._hurried.signal(HURRY)
        self.wake()

    def ask_to_save(self, stream: str, *, evict: bool) -> None:
        self._to_save[stream] = evict
        self.wake()

    def ask_to_stop(self, within_s: float) -> None:
        """Turns not yet begun are dropped. What cannot then be saved in that time, the next worker replays."""
        if self._saving_s is None:
            self._saving_s = within_s
        self.hurry()

    def note_outage(self) -> None:
        """Senders could not reach the service either, so their silence so far means nothing."""
        self._listening_since = None

    async def run(self) -> None:
        with suppress(LeaseLostError, UnavailableError):  # the log has all that the next worker needs
            while self._saving_s is None:
                self._awake.clear()
                self._hurried.clear()
                self._has_more = await self._try_turn()
                self._busy_until = min(self._busy_until, time.monotonic() + BUSY_FOR_S)
                await self._linger()
                if not self._has_more:
                    await self._awake.wait()
            self._to_save = dict.fromkeys(self.roster.streams, True)
            deadline = time.monotonic() + self._saving_s
            while self._to_save and time.monotonic() < deadline:
                await self._save_some()

    async def _linger(self) -> None:
        """A turn costs nearly as much for one small batch as for ten, so let a few gather."""
        if self._was_small and not self._to_save:
            await self._hurried.wait(LINGER_S)

    async def take_turn(self) -> bool:
        """Score the waiting rows and commit the results, or nothing if the lease is gone. True if more wait."""
        works = await self._store.turns.read(self.lease, BYTES_PER_TURN, BYTES_PER_STREAM)
        size = sum(len(entry.data) for work in works for entry in work.entries)
        is_crowded = len(works) >= SMALL_TURN_STREAMS or any(work.has_more for work in works)
        self._was_small = 0 < size < SMALL_TURN_BYTES and not is_crowded
        if not works:
            return False
        if size and not self._was_small:
            self._busy_until = math.inf
        clock_offset = works[0].now - time.monotonic()
        listening_since = self._listening_since = self._listening_since or works[0].now
        waiting = [turn for work in works if (turn := await self._prepare(work, listening_since))]
        turns = await self._take_all(waiting, listening_since)
        for turn in turns:
            await self._add_evidence(turn)
        has_more = await self._commit([turn.changes for turn in turns])
        self._count_latency(turns, time.monotonic() + clock_offset)
        return has_more

    async def _try_turn(self) -> bool:
        """After a failure, the next renewal of the lease wakes us again."""
        try:
            has_more = await self.take_turn()
            await self._save_some()
            return has_more or bool(self._to_save)
        except LeaseLostError:
            raise
        except UnavailableError:
            self.note_outage()
        except Exception:
            logger.exception("A turn of partition %d failed, and will be taken again", self.lease.partition)
        return False

    async def _prepare(self, work: Work, listening_since: float) -> Turn | None:
        try:
            live = await self.roster.get(work)
        except HeldError as held:
            await self._commit([held.changes])
            return None
        if live and not work.entries and (live.expires_at(listening_since) or math.inf) <= work.now:
            await self._expire(live)
            return None
        return Turn(live, work) if live else None

    async def _expire(self, live: LiveStream) -> None:
        del self.roster.streams[live.name]
        record = await self._store.streams.find(live.name)
        if record and record.last_commit == live.last_commit and not record.count("queued_bytes"):
            await self._store.streams.delete(live.name, unchanged_since=record)

    async def _take_all(self, turns: list[Turn], listening_since: float) -> list[Turn]:
        """Handing over to the models' thread costs more than a few rows do, so a moment's work is done here."""
        taken, deadline = [], time.monotonic() + AT_ONCE_S
        while turns and turns[0].is_quick and time.monotonic() < deadline:
            taken += self._take([turns.pop(0)], listening_since)
        return taken + (await compute(self._take, turns, listening_since) if turns else [])

    def _take(self, turns: Sequence[Turn], listening_since: float) -> list[Turn]:
        taken = []
        for turn in turns:
            if self._saving_s is not None:
                break
            try:
                turn.take(
                    self._allowance.checkpoint_bytes, listening_since, self.roster.bad_entries(turn.work)
                )
            except Exception as error:
                self.roster.note_failure(turn.work, error)
            else:
                self.roster.note_success(turn.work)
                taken.append(turn)
        return taken

    async def _add_evidence(self, turn: Turn) -> None:
        try:
            await add_evidence(self._store, turn)
        except UnavailableError:
            raise
        except Exception:  # an incident without charts is better than none
            logger.exception("No evidence was kept for stream %r", turn.live.name)

    async def _save_some(self) -> None:
        chosen: list[LiveStream] = []
        while self._to_save and len(chosen) < SAVES_PER_COMMIT:
            stream, evict = self._to_save.popitem()
            streams = self.roster.streams
            live = streams.pop(stream, None) if evict else streams.get(stream)
            if live and live.model and live.model.unsaved.bytes:
                chosen.append(live)
        if chosen:
            await self._commit(await compute(lambda: [live.save() for live in chosen]))

    async def _commit(self, changes: Sequence[Changes]) -> bool:
        allowance = self._allowance
        return await self._store.turns.commit(
            self.lease, changes, allowance.history_bytes, allowance.incidents
        )

    def _count_latency(self, turns: Sequence[Turn], now: float) -> None:
        for entry in (entry for turn in turns for entry in turn.work.entries if entry.kind == "rows"):
            self._store.counters.observe("scoring_latency", seconds=max(0.0, now - entry.arrived_at))
