"""Creates streams and changes their settings. Those in force are the matching rules', then the stream's own."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from pydantic import ValidationError

from eigenstream.errors import InputError
from eigenstream_service.problems import describe_invalid
from eigenstream_store.entries import NewEntry
from eigenstream_store.errors import ConflictError, NoRoomError, UnknownStreamError
from eigenstream_store.log import Receipt
from eigenstream_store.rules import Rule
from eigenstream_store.settings import SnapshotReference, StreamSettings, parse_settings
from eigenstream_store.store import Store
from eigenstream_store.streams import StreamFilter, StreamRecord

FULL_FOR_NEW_STREAMS = 0.9  # of Redis's memory; the rest is for the models and queues of those that exist
PAGE = 500


class Catalog:
    def __init__(self, store: Store, max_streams: int) -> None:
        self._store = store
        self._max_streams = max_streams

    async def append(
        self, stream: str, entries: list[NewEntry], key: str | None = None, hurry: bool = False
    ) -> Receipt:
        """Append to a stream, which is created if need be."""
        while True:
            try:
                return await self._store.log.append(stream, entries, key=key, hurry=hurry)
            except UnknownStreamError:
                await self.configure(stream, {})

    async def configure(
        self, stream: str, changes: Mapping[str, Any], *, create: bool = True
    ) -> StreamRecord:
        """Change some of a stream's own settings."""
        while True:  # until nothing is left to do, so that a rule or request that came in between is noticed
            rules, seen = await asyncio.gather(self._store.rules.all(), self._store.streams.find(stream))
            if seen is None and not create:
                raise UnknownStreamError(stream)
            own = {**(seen.own_settings if seen else {}), **changes}
            in_force = combine(stream, own, rules.values())
            if seen and own == seen.own_settings and in_force == seen.settings:
                return seen
            if await self._save(stream, seen, own, in_force):
                changes = {}

    async def check_rules(self, rules: Mapping[str, Rule]) -> None:
        """Refuse rules that would leave any stream with invalid settings."""
        await self._out_of_line([rules[name] for name in sorted(rules)])

    async def apply_rules(self) -> int:
        """Bring every stream in line with the rules. Returns how many changed."""
        streams = await self._out_of_line(list((await self._store.rules.all()).values()))
        for start in range(0, len(streams), PAGE):
            await asyncio.gather(*map(self._refresh, streams[start : start + PAGE]))
        return len(streams)

    async def start_file(self, reference: SnapshotReference) -> bytes:
        """The snapshot that a `start_from` names. A rule's copy comes first: the stream may be another by now."""
        copy = await self._store.rules.start(reference)
        return copy or (await self._store.snapshots.read(reference.stream, reference.version))[1]

    async def _out_of_line(self, rules: list[Rule]) -> list[str]:
        found, after = [], ""
        while names := await self._store.streams.names(StreamFilter(), PAGE, after):
            records = await self._store.streams.get_many(names)
            found += [
                each.name for each in records if combine(each.name, each.own_settings, rules) != each.settings
            ]
            after = names[-1]
        return found

    async def _refresh(self, stream: str) -> None:
        with suppress(UnknownStreamError):
            await self.configure(stream, {}, create=False)

    async def _save(
        self, stream: str, seen: StreamRecord | None, own: Mapping[str, Any], in_force: StreamSettings
    ) -> bool:
        room = await self._store.log.room_to_write()
        orders = [
            *await self._start_orders(seen, in_force),
            *await self._baseline_orders(stream, seen, in_force),
        ]
        if seen:
            return await self._store.streams.save_settings(stream, seen, own, in_force, orders)
        if room.fullness > FULL_FOR_NEW_STREAMS:
            raise NoRoomError("Redis is too near its memory limit (maxmemory) to take another stream.")
        if not await self._store.capacity.reserve_stream(stream, self._max_streams):
            raise ConflictError(
                f"The limit of {self._max_streams:,} streams is reached. Delete some, or raise --max-streams."
            )
        return await self._store.streams.save_settings(stream, None, own, in_force, orders)

    async def _start_orders(self, seen: StreamRecord | None, settings: StreamSettings) -> list[NewEntry]:
        start = settings.start_from
        if start is None or (
            seen and (seen.settings.start_from == start or seen.status.state != "warming_up")
        ):
            return []
        return [NewEntry("restore", await self.start_file(start))]

    async def _baseline_orders(
        self, stream: str, seen: StreamRecord | None, settings: StreamSettings
    ) -> list[NewEntry]:
        if settings.baseline == (seen.settings.baseline if seen else None):
            return []
        if settings.baseline is None:
            return [NewEntry("baseline")]
        await self._store.snapshots.pin(stream, settings.baseline)
        return [NewEntry("baseline", (await self._store.snapshots.read(stream, settings.baseline))[1])]


def combine(stream: str, own: Mapping[str, Any], rules: Iterable[Rule]) -> StreamSettings:
    """A later source replaces an earlier one's setting, but labels and maintenance windows add up.

    A rule sees the stream's own labels and those that earlier rules gave it.
    """
    layers: list[Mapping[str, Any]] = []
    labels: dict[str, str] = {}
    for rule in rules:
        if rule.matches(stream, labels | own.get("labels", {})):
            layers.append(rule.settings)
            labels |= rule.settings.get("labels", {})
    layers.append(own)
    merged = {name: value for layer in layers for name, value in layer.items()}
    if labels:
        merged["labels"] = labels | own.get("labels", {})
    if "maintenance" in merged:
        windows = (window for layer in layers for window in layer.get("maintenance", ()))
        merged["maintenance"] = list({(each["start"], each["end"]): each for each in windows}.values())
    try:
        return parse_settings(msgspec.json.encode(merged))
    except ValidationError as error:
        raise InputError(
            f'The settings of stream "{stream}" would be invalid. {describe_invalid(error.errors())}'
        ) from error
