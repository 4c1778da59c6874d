"""The worker's side of the queue: reading a turn's work, and committing its results."""

from collections.abc import Iterable
from dataclasses import dataclass

from eigenstream_store.changes import Changes
from eigenstream_store.connection import Connection
from eigenstream_store.entries import Entry
from eigenstream_store.leases import Lease


class LeaseLostError(Exception):
    """Another worker has the partition now. Nothing was written."""


@dataclass(frozen=True, slots=True)
class Work:
    """A stream's next entries. There are none if it only came due."""

    stream: str
    generation: str
    last_commit: bytes  # a cached state is good only if it made this commit
    entries: list[Entry]
    has_more: bool
    now: float  # by Redis's clock, like the entries' arrival times


class Turns:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._histories: dict[int, bytes] = {}  # of each partition's server, as of the last read

    async def read(self, lease: Lease, max_bytes: int, stream_bytes: int) -> list[Work]:
        reply = await self._connection.script("read_turn", lease.partition, max_bytes, stream_bytes)
        now, self._histories[lease.partition], found = reply
        return [
            Work(
                name.decode(), generation.decode(), commit, [*map(Entry.parse, entries)], more > 0, float(now)
            )
            for name, generation, commit, entries, more in found
        ]

    async def commit(
        self, lease: Lease, changes: Iterable[Changes], history_bytes: int, incidents: int
    ) -> bool:
        """Write the changes and apply retention. Returns whether the partition has more work."""
        arguments = [argument for each in changes for argument in each.arguments()]
        guards = (lease.token, history_bytes, incidents, self._histories.get(lease.partition, b""))
        waiting = await self._connection.script("commit", lease.partition, *guards, *arguments)
        if waiting is None:
            raise LeaseLostError
        return bool(waiting)

    async def checkpoint(self, stream: str) -> bytes | None:
        checkpoint: bytes | None = await self._connection.ask("GET", "checkpoint", stream)
        return checkpoint

    async def sweep(self, lease: Lease, history_bytes: int) -> None:
        """Apply retention to every stream of a partition."""
        after = b""
        while after is not None:
            after = await self._connection.script("sweep", lease.partition, lease.token, history_bytes, after)
