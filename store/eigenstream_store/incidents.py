"""Reading the incidents that workers write."""

import asyncio
import itertools
import re
import secrets
import time
from collections.abc import Mapping
from typing import get_args

import msgspec

from eigenstream_store import keys
from eigenstream_store.connection import Connection
from eigenstream_store.errors import NotFoundError
from eigenstream_store.records import IncidentKind, IncidentRecord, IncidentState

MAX_SCANNED = 5000  # by one filtered request; its cursor carries on from there

_ID = re.compile(r"[0-9a-f]{13}([0-9a-f]{2})[0-9a-f]{5}")
decode_incident = msgspec.json.Decoder(IncidentRecord).decode


def new_incident_id(stream: str) -> str:
    """An id sorts by the time of opening, and names the partition that holds the incident."""
    return f"{time.time_ns() // 1000:013x}{keys.partition_of(stream):02x}{secrets.randbits(20):05x}"


class Incidents:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def get(self, incident_id: str) -> IncidentRecord:
        if (record := await self._read("incidents", incident_id)) is None:
            raise NotFoundError(
                f'There is no incident "{incident_id}". It may have expired, or its stream was deleted.'
            )
        return decode_incident(record)

    async def evidence(self, incident_id: str) -> bytes | None:
        return await self._read("evidence", incident_id)

    async def replace_resolved(self, incident: IncidentRecord) -> None:
        partition = keys.partition_of(incident.stream)
        await self._connection.script(
            "replace_incident", partition, incident.id, msgspec.json.encode(incident)
        )

    async def page(
        self,
        limit: int,
        *,
        before: str | None = None,
        stream: str | None = None,
        state: IncidentState | None = None,
        kind: IncidentKind | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> tuple[list[IncidentRecord], str | None]:
        """The newest first, and the `before` of the next page if there may be one."""
        wanted = (labels or {}).items()
        step = limit + 1 if kind is None and not wanted else max(limit + 1, 250)
        found: list[IncidentRecord] = []
        for _ in range(0, MAX_SCANNED, step):
            ids = await self._ids(step, before, stream, state)
            records = await asyncio.gather(*(self._read("incidents", each) for each in ids))
            incidents = (decode_incident(record) for record in records if record)
            found += [
                each for each in incidents if kind in (None, each.kind) and wanted <= each.labels.items()
            ]
            if len(found) > limit:
                return found[:limit], found[limit - 1].id
            if len(ids) < step:
                return found, None
            before = ids[-1]
        return found, before

    async def _ids(
        self, count: int, before: str | None, stream: str | None, state: IncidentState | None
    ) -> list[str]:
        query = (f"({before}" if before else "+", "-", "BYLEX", "REV", "LIMIT", 0, count)
        ids: set[bytes] = set()
        for each in [state] if state else get_args(IncidentState):  # open first, so one that resolves is seen
            if stream is None:
                ids.update(itertools.chain(*await self._connection.ask_all("ZRANGE", each, *query)))
            else:
                ids.update(await self._connection.ask("ZRANGE", each, stream, *query))
        return [each.decode() for each in sorted(ids, reverse=True)[:count]]

    async def _read(self, kind: keys.PartitionKey, incident_id: str) -> bytes | None:
        match = _ID.fullmatch(incident_id)
        if match is None or (partition := int(match[1], 16)) >= keys.PARTITIONS:
            return None
        key = keys.of_partition(kind, partition)
        record: bytes | None = await self._connection.command(partition, "HGET", key, incident_id)
        return record
