"""Access tokens. Only their hashes are stored; a token is random, so one round of SHA-256 is enough."""

import asyncio
import hashlib
import secrets
import time
from typing import Literal

import msgspec

from eigenstream_store import keys
from eigenstream_store.connection import Connection, as_dict
from eigenstream_store.errors import ConflictError, NotFoundError
from eigenstream_store.node import Argument

Scope = Literal["read", "write", "admin"]

TRUST_S = 0.5  # an API remembers a look-up for this long, and a change waits as long before it returns
_CLOSED = "closed"  # a field that outlives the tokens, so that revoking the last one opens nothing
_KEY = keys.of_home("tokens")


class Token(msgspec.Struct, frozen=True):
    name: str
    scopes: frozenset[Scope]
    prefix: str = ""  # of the streams that it may write to
    created_at: float = 0.0


class Tokens:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._known: dict[str, tuple[bool, Token | None]] = {}
        self._known_until = 0.0

    async def look_up(self, secret: str) -> tuple[bool, Token | None]:
        """Whether the service asks for tokens at all, and the token with this secret."""
        if time.monotonic() > self._known_until:
            self._known, self._known_until = {}, time.monotonic() + TRUST_S
        known, digest = self._known, _digest(secret)
        if digest not in known:
            closed, record = await self._connection.command(keys.HOME, "HMGET", _KEY, _CLOSED, digest)
            known[digest] = (closed is not None, msgspec.json.decode(record, type=Token) if record else None)
        return known[digest]

    async def all(self) -> list[Token]:
        return sorted((await self._by_digest()).values(), key=lambda token: token.name)

    async def create(self, name: str, scopes: frozenset[Scope], prefix: str = "") -> str:
        """Returns the secret, which cannot be read again."""
        if any(token.name == name for token in await self.all()):
            raise ConflictError(
                f'There is a token named "{name}" already. Revoke it, or choose another name.'
            )
        secret = "es_" + secrets.token_urlsafe(32)
        record = msgspec.json.encode(Token(name, scopes, prefix, time.time()))
        await self._change("HSET", _KEY, _CLOSED, 1, _digest(secret), record)
        return secret

    async def revoke(self, name: str) -> None:
        """When this returns, no API accepts the token."""
        digests = [digest for digest, token in (await self._by_digest()).items() if token.name == name]
        if not digests:
            raise NotFoundError(f'There is no token named "{name}".')
        await self._change("HDEL", _KEY, *digests)

    async def clear(self) -> None:
        """Forget all tokens, and that there ever were any."""
        await self._change("DEL", _KEY)

    async def _by_digest(self) -> dict[str, Token]:
        records = as_dict(await self._connection.command(keys.HOME, "HGETALL", _KEY))
        return {
            key: msgspec.json.decode(record, type=Token) for key, record in records.items() if key != _CLOSED
        }

    async def _change(self, *command: Argument) -> None:
        await self._connection.command(keys.HOME, *command, durable=True)
        await asyncio.sleep(TRUST_S)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
