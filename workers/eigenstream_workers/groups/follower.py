"""Brings one group up to date with its members."""

import asyncio
import time
from collections.abc import Sequence

from msgspec.structs import replace

from eigenstream.fleet.pool import MAX_MEMBERS, Pool, shared_features
from eigenstream_store.groups import GroupRecord, Groups, GroupStatus
from eigenstream_store.store import Store
from eigenstream_store.streams import StreamFilter, StreamRecord
from eigenstream_workers.compute import compute
from eigenstream_workers.groups.counter_poll import CounterPoll
from eigenstream_workers.groups.stretches import has_news, read_stretch

MEMBERS_AT_ONCE = 16
MAX_COUNTED = 100_000
WORK_SHARE, MAX_WORK_PAUSE_S = 0.05, 20
BYTES_PER_S, MAX_PAUSE_S = 50_000, 60


class Follower:
    """Each round starts from the stored pool and ends by replacing it, so one that is cut short leaves no trace."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._groups = Groups(store.connection)
        self.name = name
        self.due_at = 0.0
        self._poll = CounterPoll(store)

    async def take_round(self) -> None:
        """Also sets `due_at`, by what the round has cost this process, Redis and the disk."""
        started_cpu_s, started_at = time.process_time(), time.monotonic()
        if (group := await self._groups.find(self.name, with_pool=True)) is None:
            return
        names = await self._store.streams.names(StreamFilter(labels=group.definition.labels), MAX_COUNTED)
        listing_s = time.monotonic() - started_at
        is_behind, written = await self._update(group, names)
        work_s = listing_s + time.process_time() - started_cpu_s
        pause_s = max(min(work_s / WORK_SHARE, MAX_WORK_PAUSE_S), min(written / BYTES_PER_S, MAX_PAUSE_S))
        self.due_at = time.monotonic() + (0 if is_behind else pause_s)

    async def _update(self, group: GroupRecord, names: Sequence[str]) -> tuple[bool, int]:
        """Returns whether some member had more rows than one round takes, and the bytes written."""
        pool = await compute(Pool.from_bytes, group.pool) if group.pool else Pool()
        members = await self._store.streams.get_many(names[:MAX_MEMBERS])
        status = replace(group.status, members=len(members), members_omitted=max(0, len(names) - MAX_MEMBERS))
        pool.keep_members({member.generation for member in members})
        if unread := _with_news(members, pool):
            status = await self._learn(group, pool, members, unread, status)
        if status == group.status:
            return False, 0
        await self._groups.save(group, status, saved := await compute(pool.to_bytes))
        return status.version > group.status.version and bool(_with_news(unread, pool)), len(saved)

    async def _learn(
        self,
        group: GroupRecord,
        pool: Pool,
        members: Sequence[StreamRecord],
        unread: Sequence[StreamRecord],
        status: GroupStatus,
    ) -> GroupStatus:
        shared = group.definition.features or shared_features(member.features for member in members)
        pool.arrange(shared, await self._poll.counters(members, pool.counters))
        if not pool.shared:
            return status
        now = time.time()
        if group.definition.half_life_s and status.updated_at:
            pool.moments.fade(0.5 ** (max(0.0, now - status.updated_at) / group.definition.half_life_s))
        for start in range(0, len(unread), MEMBERS_AT_ONCE):
            await self._read(pool, unread[start : start + MEMBERS_AT_ONCE])
        await compute(pool.decompose)
        return replace(
            status,
            version=status.version + (pool.space is not None),
            updated_at=now,
            shared_features=list(pool.space.features) if pool.space else [],
            rows_learned=pool.rows_learned,
            rows_missed=pool.rows_missed,
        )

    async def _read(self, pool: Pool, members: Sequence[StreamRecord]) -> None:
        reads = (read_stretch(self._store, each, pool.cursors.get(each.generation)) for each in members)
        await compute(pool.learn, [stretch for stretch in await asyncio.gather(*reads) if stretch])


def _with_news(members: Sequence[StreamRecord], pool: Pool) -> list[StreamRecord]:
    return [member for member in members if has_news(member, pool.cursors.get(member.generation))]
