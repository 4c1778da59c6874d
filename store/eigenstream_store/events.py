"""Changes of incidents, numbered within each partition."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from eigenstream_store import keys
from eigenstream_store.connection import Connection
from eigenstream_store.incidents import decode_incident
from eigenstream_store.records import EventType, IncidentRecord


@dataclass(frozen=True, slots=True)
class Event:
    sequence: int
    type: EventType
    incident: IncidentRecord

    @classmethod
    def parse(cls, reply: list[Any]) -> Event:
        entry_id, (_, kind, _, record) = reply
        kind, _, deleted_at = kind.decode().partition(" ")
        incident = decode_incident(record)
        if kind == "deleted":  # Lua would round the record's numbers if it rewrote it
            kind = "resolved"
            incident = replace(
                incident, state="resolved", resolution="deleted", resolved_at=float(deleted_at)
            )
        return cls(_sequence(entry_id), kind, incident)


class Events:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def latest(self) -> list[int]:
        """The last sequence of each partition."""
        replies = await self._connection.ask_all("XREVRANGE", "events", "+", "-", "COUNT", 1)
        return [_sequence(reply[0][0]) if reply else 0 for reply in replies]

    async def read(self, partition: int, after: int, limit: int = 200) -> list[Event]:
        key = keys.of_partition("events", partition)
        replies = await self._connection.command(partition, "XRANGE", key, f"(0-{after}", "+", "COUNT", limit)
        return [Event.parse(reply) for reply in replies]


def _sequence(entry_id: bytes) -> int:
    return int(entry_id.split(b"-")[1])
