"""The staging log, where samples wait until the worker that holds the lease makes rows of them."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from eigenstream_store import keys
from eigenstream_store.connection import Connection
from eigenstream_store.entries import NewEntry
from eigenstream_store.leases import Lease
from eigenstream_store.log import Log, flatten, raise_if_refused
from eigenstream_store.settings import StreamSettings, parse_settings
from eigenstream_store.turns import LeaseLostError

_ARRIVAL = struct.Struct("<d")


@dataclass(frozen=True, slots=True)
class Staged:
    """A stream's next staged entries. There are none if only a row's wait is over."""

    stream: str
    generation: bytes
    steps: bytes
    settings: StreamSettings
    report: bytes
    refused_at: float
    state: bytes
    entries: list[tuple[float, bytes]]  # when each arrived, and its data
    has_more: bool
    history: bytes  # the server's, which a failover changes

    @classmethod
    def parse(cls, reply: list[Any], history: bytes) -> Staged:
        name, generation, steps, settings, report, refused_at, state, entries, more = reply
        timed = [(_ARRIVAL.unpack_from(entry)[0], entry[_ARRIVAL.size :]) for entry in entries]
        settings = parse_settings(settings)
        return cls(
            name.decode(),
            generation,
            steps,
            settings,
            report,
            float(refused_at),
            state,
            timed,
            more > 0,
            history,
        )


class Backlog(NamedTuple):
    now: float  # by Redis's clock, like all times here
    next_due: float
    streams: list[Staged]


class Step(NamedTuple):
    """What became of a `Staged`."""

    state: bytes
    report: bytes
    due: float | None  # when to look again, even if nothing comes
    entries: Iterable[NewEntry]


class Staging:
    def __init__(self, connection: Connection, log: Log) -> None:
        self._connection = connection
        self._log = log

    async def append(self, stream: str, data: bytes, digest: str, introduced_to: str = "") -> None:
        """Store samples durably.

        `digest` stands for the labels and settings that their source gives the stream. One that is new raises
        `UnknownStreamError`, as a missing stream does: set them, and come back with the stream's generation.
        """
        room = await self._log.room_to_write()
        limits = (room.stream_queue_bytes, room.partition_queue_bytes)
        outcome = await self._connection.script(
            "stage", keys.partition_of(stream), stream, digest, introduced_to, *limits, data
        )
        raise_if_refused(outcome, stream, room)

    async def read(self, lease: Lease, max_bytes: int, stream_bytes: int) -> Backlog:
        now, history, due, found = await self._connection.script(
            "read_staged", lease.partition, max_bytes, stream_bytes
        )
        return Backlog(float(now), float(due), [Staged.parse(each, history) for each in found])

    async def commit(self, lease: Lease, staged: Staged, step: Step) -> bool:
        """Append the rows and drop the samples, both or neither. False if the stream has changed meanwhile."""
        taken = (len(staged.entries), sum(_ARRIVAL.size + len(data) for _, data in staged.entries))
        guard = (lease.token, staged.stream, staged.generation, staged.steps)
        result = (step.state, step.report, step.due or "", staged.history, *flatten(step.entries))
        done = await self._connection.script("assemble", lease.partition, *guard, *taken, *result)
        if done is None:
            raise LeaseLostError
        return bool(done)
