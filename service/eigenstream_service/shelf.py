"""Opened snapshots, kept for the next query. One of a given generation and version never changes."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query

from eigenstream.detection.snapshot import Snapshot, load
from eigenstream_store.errors import ConflictError
from eigenstream_store.records import SnapshotSummary
from eigenstream_store.snapshots import missing_snapshot
from eigenstream_store.store import Store
from eigenstream_store.streams import StreamRecord

MAX_BYTES = 64 * 2**20

VersionParam = Annotated[
    int | None, Query(ge=1, le=2**53, description="Of the snapshot. By default the latest.")
]
ModelParam = Annotated[
    str, Query(max_length=64, description="`pca`, `autoencoder`, or one that the settings add.")
]


@dataclass(frozen=True)
class Opened:
    summary: SnapshotSummary
    snapshot: Snapshot


class Shelf:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._opened: OrderedDict[tuple[str, int], Opened] = OrderedDict()
        self._bytes = 0

    async def open(self, record: StreamRecord, version: int | None = None) -> Opened:
        """The latest snapshot unless a version is given."""
        if version is None and not record.status.version:
            raise ConflictError(
                f'Stream "{record.name}" has learned nothing yet. Ask again after its warm-up.'
            )
        if version is not None and not await self._store.snapshots.is_kept(record.name, version):
            raise missing_snapshot(record.name, version)
        key = (record.generation, version or record.status.version)
        if key not in self._opened:
            summary, file = await self._store.snapshots.read(record.name, key[1])
            # In a thread, as the process's first call loads or compiles the kernels.
            self._keep(key, Opened(summary, await asyncio.to_thread(load, file)))
        self._opened.move_to_end(key)
        return self._opened[key]

    def _keep(self, key: tuple[str, int], opened: Opened) -> None:
        if key not in self._opened:
            self._opened[key] = opened
            self._bytes += opened.summary.bytes
        while self._bytes > MAX_BYTES and next(iter(self._opened)) != key:
            self._bytes -= self._opened.popitem(last=False)[1].summary.bytes
