"""The streams: their records, their list, their creation and deletion."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Literal, get_args

import msgspec

from eigenstream_store import keys
from eigenstream_store.connection import Connection, as_dict, from_partitions
from eigenstream_store.entries import NewEntry
from eigenstream_store.errors import UnknownStreamError
from eigenstream_store.log import flatten
from eigenstream_store.records import Status, StreamState
from eigenstream_store.settings import StreamSettings, parse_settings
from eigenstream_store.signals import LOOK_AGAIN_S, Channel, Watch

STATES_WORST_FIRST: tuple[StreamState, ...] = ("anomalous", "silent", "normal", "warming_up")
START = "0-0"  # the offset before any entry

_status_decoder = msgspec.json.Decoder(Status)


def rank(state: StreamState, score: float | None) -> float:
    """Sorts by state, and within one by falling score. The whole part is the state's place."""
    return STATES_WORST_FIRST.index(state) + 0.9 / (1 + max(score or 0.0, 0.0))


@dataclass(frozen=True)
class StreamRecord:
    """A stream as of one moment. Fields are decoded when they are read."""

    name: str
    fields: Mapping[str, bytes]

    @property
    def generation(self) -> str:
        """Differs each time that a stream of this name is created."""
        return self.fields["generation"].decode()

    @property
    def created_at(self) -> float:
        return float(self.fields["created_at"])

    @property
    def offset(self) -> str:
        """The id of the last entry applied."""
        return self.fields["offset"].decode()

    @property
    def entries_applied(self) -> int:
        return int(self.offset.split("-")[1])

    @property
    def last_commit(self) -> bytes:
        return self.fields["commit"]

    @property
    def saved(self) -> str:
        """The id of the last entry that the checkpoint covers, or START."""
        return self.fields["saved"].decode()

    @property
    def is_being_replaced(self) -> bool:
        """Whether a queued order gives up the present model."""
        return int(self.fields.get("replaced_by", 0)) > self.entries_applied

    @property
    def features(self) -> tuple[str, ...]:
        return msgspec.json.decode(self.fields["features"], type=tuple[str, ...])

    @property
    def own_settings(self) -> dict[str, Any]:
        """What was set on this stream itself."""
        return msgspec.json.decode(self.fields["own_settings"], type=dict[str, Any])

    @property
    def settings(self) -> StreamSettings:
        return parse_settings(self.fields["settings"])

    @cached_property
    def status(self) -> Status:
        return _status_decoder.decode(self.fields["status"])

    def count(
        self, name: Literal["rows_accepted", "rows_scored", "entries", "queued_bytes", "revision"]
    ) -> int:
        return int(self.fields[name])


@dataclass(frozen=True)
class StreamFilter:
    search: str = ""  # part of the name, or of a label's value
    labels: Mapping[str, str] = field(default_factory=dict)
    state: StreamState | None = None


class Streams:
    def __init__(self, connection: Connection, commits: Channel) -> None:
        self._connection = connection
        self._commits = commits

    async def find(self, stream: str) -> StreamRecord | None:
        reply = await self._connection.ask("HGETALL", "meta", stream)
        return StreamRecord(stream, as_dict(reply)) if reply else None

    async def get(self, stream: str) -> StreamRecord:
        if (record := await self.find(stream)) is None:
            raise UnknownStreamError(stream)
        return record

    async def get_many(self, streams: Iterable[str]) -> list[StreamRecord]:
        """Those of the streams that still exist."""
        return [record for record in await asyncio.gather(*map(self.find, streams)) if record is not None]

    def watch(self, stream: str) -> AbstractContextManager[Watch]:
        return self._commits.watch([stream])

    async def progress(self, stream: str) -> tuple[str, int]:
        """Its generation and its rows scored, or "" and 0 if there is no such stream."""
        generation, rows = await self._connection.ask("HMGET", "meta", stream, "generation", "rows_scored")
        return (generation or b"").decode(), int(rows or 0)

    async def wait_until(
        self, stream: str, is_reached: Callable[[StreamRecord], bool], timeout_s: float
    ) -> StreamRecord:
        """Return the stream as soon as it passes the test, or as it is when the time is up."""
        deadline = time.monotonic() + timeout_s
        with self.watch(stream) as watch:
            while not is_reached(record := await self.get(stream)) and await self.hurry(
                stream, watch, deadline
            ):
                pass
        return record

    async def hurry(self, stream: str, watch: Watch, deadline: float) -> bool:
        """Ask for the stream's next turn, and wait a while for its commit. False if the time is up."""
        if (left_s := deadline - time.monotonic()) <= 0:
            return False
        partition = keys.partition_of(stream)
        await self._connection.command(partition, "PUBLISH", keys.WORK_CHANNEL, f"{partition}{keys.HURRY}")
        await watch.wait(min(LOOK_AGAIN_S, left_s))
        return True

    async def names(self, wanted: StreamFilter, limit: int, after: str = "") -> list[str]:
        """In the order of their names."""
        return await self._list("name", after, limit, wanted)

    async def worst(self, wanted: StreamFilter, limit: int) -> list[str]:
        return await self._list("worst", "", limit, wanted)

    async def count_by_state(self) -> dict[StreamState, int]:
        asks = (
            self._connection.ask_all("ZCOUNT", "ranks", n, n + 0.95) for n in range(len(STATES_WORST_FIRST))
        )
        return dict(zip(STATES_WORST_FIRST, map(sum, await asyncio.gather(*asks)), strict=True))

    async def save_settings(
        self,
        stream: str,
        seen: StreamRecord | None,
        own: Mapping[str, Any],
        in_force: StreamSettings,
        orders: Iterable[NewEntry] = (),
    ) -> bool:
        """Create the stream, or change the one that was `seen`. False if someone else came first."""
        generation, revision = (
            (seen.generation, seen.count("revision")) if seen else (secrets.token_hex(8), 0)
        )
        document = in_force.model_dump_json(exclude_unset=True).encode()
        entries = [NewEntry("settings", document)] if seen or document != b"{}" else []
        arguments = (
            stream,
            generation,
            revision,
            msgspec.json.encode(own),
            document,
            rank("warming_up", None),
        )
        partition = keys.partition_of(stream)
        return bool(
            await self._connection.script("configure", partition, *arguments, *flatten([*entries, *orders]))
        )

    async def delete(self, stream: str, unchanged_since: StreamRecord | None = None) -> bool:
        """Delete a stream with its models, history and incidents. False if it was not there, or has changed."""
        seen = unchanged_since
        guard = (seen.generation, seen.count("entries")) if seen else ("", "")
        partition = keys.partition_of(stream)
        return bool(
            await self._connection.script("delete", partition, stream, *guard, *get_args(keys.StreamKey))
        )

    async def _list(self, order: str, after: str, limit: int, wanted: StreamFilter) -> list[str]:
        places = [STATES_WORST_FIRST.index(wanted.state)] if wanted.state else range(len(STATES_WORST_FIRST))
        labels = msgspec.json.encode(wanted.labels)
        filters = (wanted.search, labels, places[0], places[-1] + 0.95)

        async def ask(count: int) -> list[list[tuple[float, bytes]]]:
            found = await from_partitions(
                lambda p: self._connection.script("find_streams", p, order, after, count, *filters)
            )
            return [[(float(place) * (order == "worst"), name) for name, place in pairs] for pairs in found]

        # Streams spread evenly, so a few from each partition nearly always do.
        for count in (min(3 * limit // keys.PARTITIONS + 8, limit), limit):
            first = sorted(chain(*(lists := await ask(count))))[:limit]
            if count == limit or all(len(each) < count or each[-1] > first[-1] for each in lists):
                break
        return [name.decode() for _, name in first]
