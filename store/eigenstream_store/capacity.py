"""How much room there is, and how it is shared out. All limits follow from Redis's `maxmemory`."""

import asyncio
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from redis.exceptions import ResponseError

from eigenstream_store import keys
from eigenstream_store.connection import Connection, read_info
from eigenstream_store.errors import UnavailableError
from eigenstream_store.node import Node

KB, MB = 2**10, 2**20

QUEUE_SHARE = 0.2
HISTORY_SHARE = 0.3
INCIDENT_SHARE = 0.05
INCIDENT_BYTES = 10 * KB  # with its evidence
MAX_STREAM_QUEUE_BYTES = 64 * MB
MIN_HISTORY_BYTES, MAX_HISTORY_BYTES = 16 * KB, 64 * MB
DISK_RESERVE_BYTES = 256 * MB
STALE_AFTER_S = 1.0


@dataclass(frozen=True)
class Room:
    memory_bytes: int  # of all nodes
    used_bytes: int
    fullness: float  # of the fullest node
    streams: int
    disk_is_low: bool = False

    @property
    def partition_queue_bytes(self) -> int:
        return int(self.memory_bytes * QUEUE_SHARE / keys.PARTITIONS)

    @property
    def stream_queue_bytes(self) -> int:
        return min(MAX_STREAM_QUEUE_BYTES, self.partition_queue_bytes // 2)

    @property
    def history_bytes(self) -> int:
        """One stream's allowance for old rows, scores, snapshots and idempotency keys."""
        share = int(self.memory_bytes * HISTORY_SHARE / max(self.streams, 1))
        return min(max(share, MIN_HISTORY_BYTES), MAX_HISTORY_BYTES)

    @property
    def partition_incidents(self) -> int:
        """How many resolved incidents a partition keeps."""
        return max(20, int(self.memory_bytes * INCIDENT_SHARE / keys.PARTITIONS / INCIDENT_BYTES))


class Capacity:
    """Measures the room when asked, and at most once a second. `folder` is where a local Redis writes."""

    def __init__(self, connection: Connection, folder: Path | None = None) -> None:
        self._connection = connection
        self._folder = folder
        self._room: Room | None = None
        self._measured_at = 0.0
        self._reserved: set[str] = set()  # new since the streams were counted
        self._lock = asyncio.Lock()

    async def room(self) -> Room:
        if self._room is not None and (self._is_fresh() or self._lock.locked()):
            return self._room
        async with self._lock:
            if self._room is None or not self._is_fresh():
                self._room = await self._measure_or_keep()
                self._measured_at = time.monotonic()
            return self._room

    async def reserve_stream(self, stream: str, limit: int) -> bool:
        """Whether a new stream fits. Several API processes may overshoot by what they create in a second."""
        room = await self.room()
        if stream not in self._reserved and room.streams + len(self._reserved) >= limit:
            return False
        self._reserved.add(stream)
        return True

    def forget(self) -> None:
        """Have the next caller measure anew."""
        self._measured_at = 0.0

    def _is_fresh(self) -> bool:
        return time.monotonic() - self._measured_at < STALE_AFTER_S

    async def _measure_or_keep(self) -> Room:
        try:
            return await self._measure()
        except UnavailableError:
            if self._room is None:
                raise
            return self._room  # one node that is away should not stop the others' streams

    async def _measure(self) -> Room:
        nodes = await self._connection.primaries()
        infos = await asyncio.gather(*(read_info(node, "memory") for node in nodes))
        used = [int(info["used_memory"]) - int(info.get("mem_not_counted_for_evict", 0)) for info in infos]
        limits = [int(info.get("maxmemory", 0)) or int(info["total_system_memory"]) // 2 for info in infos]
        counted = set(self._reserved)
        streams = sum(await self._connection.ask_all("ZCARD", "streams"))
        self._reserved -= counted
        return Room(
            memory_bytes=sum(limits),
            used_bytes=sum(used),
            fullness=max(each / limit for each, limit in zip(used, limits, strict=True)),
            streams=streams,
            disk_is_low=await self._check_disk(nodes[0], sum(used)),
        )

    async def _check_disk(self, node: Node, used_bytes: int) -> bool:
        """Whether room is short. A rewrite of the append-only file needs a second copy, and Redis exits without."""
        if self._folder is None:
            return False
        spare = shutil.disk_usage(self._folder).free - used_bytes
        if 0 < spare < 1.5 * DISK_RESERVE_BYTES:
            # Most of the file may be dead, and once rows are refused it would never grow to its own threshold.
            info = await read_info(node, "persistence")
            if int(info.get("aof_current_size", 0)) > int(info.get("aof_base_size", 0)) + 32 * MB:
                with suppress(ResponseError):  # one is under way
                    await node.submit("BGREWRITEAOF")
        return spare < DISK_RESERVE_BYTES
