"""Groups of streams, and what each has learned."""

import asyncio
import secrets
from dataclasses import dataclass
from typing import Any

import msgspec

from eigenstream_store import keys
from eigenstream_store.connection import Connection
from eigenstream_store.errors import ConflictError, NotFoundError

MAX_GROUPS = 64
_KEY = keys.of_home("groups")
_FIELDS = ("definition", "generation", "revision", "status")


class Definition(msgspec.Struct):
    labels: dict[str, str]
    features: list[str] | None
    half_life_s: float | None


class GroupStatus(msgspec.Struct):
    version: int = 0
    updated_at: float | None = None
    shared_features: list[str] = []
    members: int = 0
    members_omitted: int = 0
    rows_learned: int = 0
    rows_missed: int = 0


@dataclass(frozen=True)
class GroupRecord:
    name: str
    definition: Definition
    generation: bytes
    revision: int
    status: GroupStatus
    pool: bytes | None = None  # only if it was asked for


class UnknownGroupError(NotFoundError):
    def __init__(self, name: str) -> None:
        super().__init__(f'There is no group "{name}". PUT /v1/groups/{{name}} creates one.')


class Groups:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def names(self) -> list[str]:
        return sorted(name.decode() for name in await self._connection.command(keys.HOME, "HKEYS", _KEY))

    async def all(self) -> list[GroupRecord]:
        return [each for each in await asyncio.gather(*map(self.find, await self.names())) if each]

    async def find(self, name: str, *, with_pool: bool = False) -> GroupRecord | None:
        fields = (*_FIELDS, "pool") if with_pool else _FIELDS
        reply = await self._connection.command(keys.HOME, "HMGET", f"{_KEY}:{name}", *fields)
        return _parse(name, reply) if reply[0] else None

    async def get(self, name: str, *, with_pool: bool = False) -> GroupRecord:
        if (record := await self.find(name, with_pool=with_pool)) is None:
            raise UnknownGroupError(name)
        return record

    async def put(self, name: str, definition: Definition) -> None:
        if not await self._define(name, msgspec.json.encode(definition, order="deterministic")):
            raise ConflictError(f"The limit is {MAX_GROUPS} groups. Delete one first.")

    async def delete(self, name: str) -> None:
        if not await self._define(name, b""):
            raise UnknownGroupError(name)

    async def save(self, seen: GroupRecord, status: GroupStatus, pool: bytes) -> bool:
        """False, with nothing written, if the group has changed since it was `seen`."""
        arguments = (seen.name, seen.generation, seen.revision, msgspec.json.encode(status), pool)
        return bool(await self._connection.script("save_pool", keys.HOME, *arguments))

    async def _define(self, name: str, document: bytes) -> bool:
        arguments = (name, document, secrets.token_hex(8), MAX_GROUPS)
        return bool(await self._connection.script("define_group", keys.HOME, *arguments))


def _parse(name: str, reply: list[Any]) -> GroupRecord:
    definition, generation, revision, status, *pool = reply
    return GroupRecord(
        name,
        msgspec.json.decode(definition, type=Definition),
        generation,
        int(revision),
        msgspec.json.decode(status, type=GroupStatus),
        *pool,
    )
