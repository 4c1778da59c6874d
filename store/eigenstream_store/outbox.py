"""What each alert target has been told. A partition's events are the outbox; this is the way through them."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from eigenstream_store import keys
from eigenstream_store.connection import Connection, as_dict
from eigenstream_store.events import Events
from eigenstream_store.incidents import decode_incident
from eigenstream_store.leases import Lease
from eigenstream_store.node import Argument
from eigenstream_store.records import IncidentRecord
from eigenstream_store.turns import LeaseLostError

ROLE = "notifier"  # as in the Lua files
LOOK_BACK_S = 60  # a new target hears of this much of the past, as workers may have started before it


class Told(msgspec.Struct):
    """A target knows that an incident opened, and not yet that it ended."""

    at: float
    late: bool
    ended: IncidentRecord | None = None  # while the resolution is held back


@dataclass
class Progress:
    """One target's, in one partition."""

    lease: Lease
    target: str
    sequence: int  # of the last event dealt with
    told: dict[str, Told]  # by incident id


class Outbox:
    """Writes raise `LeaseLostError` once another notifier has the partition."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._events = Events(connection)

    async def enrol(self, lease: Lease, targets: Iterable[str]) -> None:
        """From now on, events are kept for these targets and no others."""
        await self._write("enrol", lease, await self._recent_start(lease.partition), *targets)

    async def progress(self, lease: Lease, target: str) -> Progress:
        cursors = keys.of_partition("cursors", lease.partition)
        sequence = await self._connection.command(lease.partition, "HGET", cursors, target)
        if sequence is None:
            raise LeaseLostError
        stored = as_dict(await self._connection.command(lease.partition, "HGETALL", f"{cursors}:{target}"))
        told = {incident: msgspec.json.decode(each, type=Told) for incident, each in stored.items()}
        return Progress(lease, target, int(sequence), told)

    async def advance(self, progress: Progress, sequence: int) -> None:
        await self._write("delivered", progress.lease, progress.target, sequence)
        progress.sequence = sequence

    async def note(self, progress: Progress, sequence: int, incident_id: str, told: Told | None) -> None:
        """Advance, and store what the target now knows of an incident. None closes the matter."""
        document = msgspec.json.encode(told) if told else b""
        await self._write("delivered", progress.lease, progress.target, sequence, incident_id, document)
        progress.sequence = sequence
        if told:
            progress.told[incident_id] = told
        else:
            progress.told.pop(incident_id, None)

    async def open_incidents(self, partition: int) -> list[IncidentRecord]:
        ids = await self._connection.command(partition, "ZRANGE", keys.of_partition("open", partition), 0, -1)
        if not ids:
            return []
        key = keys.of_partition("incidents", partition)
        records = await self._connection.command(partition, "HMGET", key, *ids)
        return [decode_incident(record) for record in records if record]

    async def backlog(self) -> Counter[str]:
        """By target: the events that it has yet to be offered."""
        cursors = await self._connection.ask_all("HGETALL", "cursors")
        waiting: Counter[str] = Counter()
        if any(cursors):
            for reply, latest in zip(cursors, await self._events.latest(), strict=True):
                for target, sequence in as_dict(reply).items():
                    waiting[target] += latest - int(sequence)
        return waiting

    async def _recent_start(self, partition: int) -> int:
        since, sequence = time.time() - LOOK_BACK_S, 0
        while events := await self._events.read(partition, sequence, 2000):
            for event in events:
                if event.incident.opened_at >= since:
                    return event.sequence - 1
            sequence = events[-1].sequence
        return sequence

    async def _write(self, script: str, lease: Lease, *arguments: Argument) -> None:
        if not await self._connection.script(script, lease.partition, lease.token, *arguments):
            raise LeaseLostError
