"""Reading and pinning the snapshots that workers publish."""

import msgspec

from eigenstream_store import keys
from eigenstream_store.connection import Connection
from eigenstream_store.errors import ConflictError, NotFoundError
from eigenstream_store.records import SnapshotSummary

MAX_PINS = 16  # per stream


class Snapshots:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def summaries(self, stream: str) -> list[SnapshotSummary]:
        """The oldest first."""
        versions = await self._connection.ask("ZRANGE", "versions", stream, 0, -1)
        if not versions:
            return []
        pins = {int(version) for version in await self._connection.ask("SMEMBERS", "pins", stream)}
        documents = await self._connection.ask("HMGET", "snapshots", stream, *versions)
        summaries = [msgspec.json.decode(each, type=SnapshotSummary) for each in documents if each]
        for summary in summaries:
            summary.pinned = summary.version in pins
        return sorted(summaries, key=lambda summary: summary.version)

    async def read(self, stream: str, version: int) -> tuple[SnapshotSummary, bytes]:
        summary, file = await self._connection.ask("HMGET", "snapshots", stream, version, f"{version}:file")
        if file is None:
            raise missing_snapshot(stream, version)
        return msgspec.json.decode(summary, type=SnapshotSummary), file

    async def is_kept(self, stream: str, version: int) -> bool:
        return bool(await self._connection.ask("HEXISTS", "snapshots", stream, version))

    async def pin(self, stream: str, version: int, *, pinned: bool = True) -> None:
        """Keep a snapshot whatever its age, or leave it to retention again."""
        most = MAX_PINS if pinned else 0
        outcome = await self._connection.script("pin", keys.partition_of(stream), stream, version, most)
        if outcome == b"unknown":
            raise missing_snapshot(stream, version)
        if outcome == b"full":
            raise ConflictError(f"A stream can have {MAX_PINS} pinned snapshots. Unpin one first.")


def missing_snapshot(stream: str, version: int) -> NotFoundError:
    return NotFoundError(
        f'Stream "{stream}" has no snapshot {version}. Its /snapshots lists those that are kept.'
    )
