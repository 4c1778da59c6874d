"""Rules, which give settings to every stream that matches, present or future."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from eigenstream_store import keys
from eigenstream_store.connection import Connection, as_dict
from eigenstream_store.errors import ConflictError
from eigenstream_store.settings import SnapshotReference

MAX_RULES = 256
_KEY, _STARTS = keys.of_home("rules"), keys.of_home("starts")


class Rule(msgspec.Struct):
    pattern: str
    labels: dict[str, str]
    settings: dict[str, Any]

    def matches(self, stream: str, labels: Mapping[str, str]) -> bool:
        return fnmatchcase(stream, self.pattern) and self.labels.items() <= labels.items()


class Rules:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def all(self) -> dict[str, Rule]:
        """In the order of their names, which is the order in which they apply."""
        stored = as_dict(await self._connection.command(keys.HOME, "HGETALL", _KEY))
        return {name: msgspec.json.decode(stored[name], type=Rule) for name in sorted(stored)}

    async def put(self, name: str, rule: Rule, start: bytes | None = None) -> None:
        """`start` is the file that the rule's `start_from` names. A copy is kept, as its stream may go."""
        copy = () if start is None else (_field(rule.settings["start_from"]), start)
        if not await self._define(name, msgspec.json.encode(rule), *copy):
            raise ConflictError(f"The limit is {MAX_RULES} rules. Delete one first.")

    async def delete(self, name: str) -> bool:
        return await self._define(name, b"")

    async def start(self, reference: SnapshotReference) -> bytes | None:
        """A rule's copy of this snapshot."""
        file: bytes | None = await self._connection.command(
            keys.HOME, "HGET", _STARTS, _field(dict(reference))
        )
        return file

    async def _define(self, name: str, document: bytes, *copy: bytes) -> bool:
        return bool(await self._connection.script("define_rule", keys.HOME, name, document, MAX_RULES, *copy))


def _field(reference: Mapping[str, Any]) -> bytes:
    """`lua/define_rule.lua` builds the same."""
    return f"{reference['version']}:{reference['stream']}".encode()
