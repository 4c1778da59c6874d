"""Rules, which give settings to every stream that matches, present or future."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from eigenstream_store import keys
from eigenstream_store.connection import Connection, as_dict
from eigenstream_store.errors import ConflictError

MAX_RULES = 256
_KEY = keys.of_home("rules")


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

    async def put(self, name: str, rule: Rule) -> None:
        if len((await self.all()).keys() | {name}) > MAX_RULES:
            raise ConflictError(f"The limit is {MAX_RULES} rules. Delete one first.")
        await self._connection.command(keys.HOME, "HSET", _KEY, name, msgspec.json.encode(rule), durable=True)

    async def delete(self, name: str) -> bool:
        return bool(await self._connection.command(keys.HOME, "HDEL", _KEY, name, durable=True))
