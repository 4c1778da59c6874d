"""A worker process: keeps its share of the partitions running, and its memory bounded."""

import asyncio
import itertools
import logging
import time
from collections.abc import Iterable
from contextlib import suppress

from eigenstream_store import keys
from eigenstream_store.capacity import MAX_HISTORY_BYTES
from eigenstream_store.errors import UnavailableError
from eigenstream_store.leases import RENEW_EVERY_S, Lease, Leases
from eigenstream_store.store import Store
from eigenstream_workers.allowance import SQUEEZE_ABOVE, Allowance
from eigenstream_workers.assembler import Assembler
from eigenstream_workers.groups.pooler import Pooler
from eigenstream_workers.lending import Lender
from eigenstream_workers.partition import Partition

logger = logging.getLogger(__name__)

EVICT_IDLE_AFTER_S = 900
HAND_OVER_S, SHUT_DOWN_S = 3, 20
LOOKS_PER_RENEWAL = 5  # a worker that is busy, or has lost Redis, renews at each
SWEEP_BELOW = 0.7  # of the allowance that streams may have grown to


class Learner:
    """`memory_bytes` bounds the models held. The least recently used are saved and dropped."""

    def __init__(self, store: Store, name: str, memory_bytes: int) -> None:
        self._store = store
        self._memory_bytes = memory_bytes
        self._leases = Leases(store.connection, "worker", name)
        self._lender = Lender()
        self._allowance = Allowance()
        self._partitions: dict[int, Partition] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._swept_to: dict[Lease, int] = {}
        self._is_connected = True

    async def run(self, stop: asyncio.Event) -> None:
        topics = [f"{number}{mark}" for number in range(keys.PARTITIONS) for mark in ("", keys.HURRY)]
        with self._store.work_signals.calling(self._dispatch, topics):
            await self._work(stop)
        await self._leases.leave()

    async def _work(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            pool = Pooler(self._store, self._leases).run
            chores = [group.create_task(chore()) for chore in (self._renew, self._tidy, pool)]
            await stop.wait()
            for partition in self._partitions.values():
                partition.ask_to_stop(SHUT_DOWN_S)
            self._leases.is_leaving = True
            while self._tasks:
                await asyncio.wait(self._tasks)
            for chore in chores:
                chore.cancel()

    async def _renew(self) -> None:
        with self._store.work_signals.watch([keys.FREE]) as freed:
            while True:
                try:
                    self._follow_leases(await self._leases.renew(self._plan_loan()))
                    self._note_connection(None)
                except UnavailableError as error:
                    self._note_connection(error)
                for _ in range(LOOKS_PER_RENEWAL):
                    was_freed = await freed.wait(RENEW_EVERY_S / LOOKS_PER_RENEWAL)
                    if was_freed or self._leases.load or self._load() or not self._is_connected:
                        break

    def _load(self) -> int:
        return sum(each.is_busy for each in self._partitions.values())

    def _plan_loan(self) -> tuple[int, str] | None:
        self._leases.load = self._load()
        behind = {n: len(each.roster.streams) for n, each in self._partitions.items() if each.is_behind}
        return self._lender.choose(behind, self._leases.others_loads)

    def _follow_leases(self, with_work: Iterable[int]) -> None:
        kept = set(self._leases.held.values()) - set(self._leases.surplus)
        for partition in self._partitions.values():
            if partition.lease not in kept:
                partition.ask_to_stop(HAND_OVER_S)
        for number, lease in self._leases.held.items():
            if number not in self._partitions:
                self._partitions[number] = partition = Partition(self._store, lease, self._allowance)
                if self._leases.is_leaving:
                    partition.ask_to_stop(0)
                self._tasks.add(task := asyncio.create_task(self._serve(partition)))
                task.add_done_callback(self._tasks.discard)
        for number in self._partitions.keys() & with_work:
            self._partitions[number].wake()

    async def _serve(self, partition: Partition) -> None:
        assembling = asyncio.create_task(Assembler(self._store, partition.lease).run())
        try:
            await partition.run()
        finally:
            assembling.cancel()
            with suppress(UnavailableError):
                await self._leases.release(partition.lease)
            del self._partitions[partition.lease.partition]

    def _note_connection(self, error: UnavailableError | None) -> None:
        if error:
            for partition in self._partitions.values():
                partition.note_outage()
        if self._is_connected != (error is None):
            logger.warning("%s", f"{error} Waiting for it." if error else "Redis is back.")
        self._is_connected = error is None

    def _dispatch(self, topic: str) -> None:
        if partition := self._partitions.get(int(topic.removesuffix(keys.HURRY))):
            (partition.hurry if topic.endswith(keys.HURRY) else partition.wake)()

    async def _tidy(self) -> None:
        for second in itertools.count():
            with suppress(UnavailableError):
                self._allowance.update(room := await self._store.capacity.room())
                self._lender.streams = room.streams
                if room.fullness > SQUEEZE_ABOVE and second % 30 == 0:
                    self._swept_to.clear()  # idempotency keys may have aged out since the last sweep
                self._plan_saves()
                await self._sweep()
            await asyncio.sleep(1)

    def _plan_saves(self) -> None:
        held = [(live, each) for each in self._partitions.values() for live in each.roster.streams.values()]
        excess = sum(live.nbytes for live, _ in held) - self._memory_bytes
        if excess > 0:
            held.sort(key=lambda pair: pair[0].used_at)
        now = time.monotonic()
        for live, partition in held:
            if excess > 0 or now - live.used_at > EVICT_IDLE_AFTER_S:
                partition.ask_to_save(live.name, evict=True)
                excess -= live.nbytes
            elif live.model and live.model.unsaved.is_due(self._allowance.checkpoint_bytes):
                partition.ask_to_save(live.name, evict=False)

    async def _sweep(self) -> None:
        """A busy stream is trimmed by its own commits. Idle ones need this when the allowance shrinks."""
        allowed = self._allowance.history_bytes
        swept_to, self._swept_to = self._swept_to, {}
        for lease in list(self._leases.held.values()):
            # What a stream was allowed under an earlier worker is not known.
            reached = max(swept_to.get(lease, MAX_HISTORY_BYTES), allowed)
            if allowed < SWEEP_BELOW * reached:
                await self._store.turns.sweep(lease, reached := allowed)
            self._swept_to[lease] = reached
