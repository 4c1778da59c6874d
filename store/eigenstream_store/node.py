"""One Redis server. Commands that arrive together share a round trip, and so an fsync."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import hiredis
from redis import exceptions
from redis.asyncio import ConnectionPool
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from eigenstream_store.errors import AccessError, UnavailableError

Argument = str | bytes | int | float

TIMEOUT_S = 5
REPLICA_TIMEOUT_MS = 2000
COMMANDS_PER_TRIP = 512


@dataclass(slots=True)
class Call:
    command: tuple[Argument, ...]
    durable: bool
    reply: asyncio.Future[Any]


class Node:
    """Sends commands in the order given and never repeats one, because a repeated write could count twice."""

    def __init__(self, url: str) -> None:
        # Replies are read raw, in RESP2. `_exchange` has the only timeout.
        pool = ConnectionPool.from_url(url, protocol=2, socket_timeout=None, retry=Retry(NoBackoff(), 0))
        self.new_connection: Callable[[], Any] = pool.make_connection
        self.replicas = 0
        self._connection = self.new_connection()  # type: ignore[no-untyped-call]
        self._calls: deque[Call] = deque()
        self._sender: asyncio.Task[None] | None = None

    def submit(self, *command: Argument, durable: bool = False) -> asyncio.Future[Any]:
        """Queue a command. A `durable` one is answered only when the replicas have it too."""
        call = Call(command, durable, asyncio.get_running_loop().create_future())
        self._calls.append(call)
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return call.reply

    async def close(self) -> None:
        if self._sender is not None:
            await self._sender
        await self._connection.disconnect(nowait=True)

    async def _send_all(self) -> None:
        while self._calls:
            calls = [self._calls.popleft() for _ in range(min(len(self._calls), COMMANDS_PER_TRIP))]
            try:
                replies = await self._exchange(calls)
            except Exception as error:
                await self._connection.disconnect(nowait=True)
                calls += self._calls  # they would only wait for the same failure
                self._calls.clear()
                replies = [_explain(error) for _ in calls]
            for call, reply in zip(calls, replies, strict=True):
                if not call.reply.done():
                    (call.reply.set_exception if isinstance(reply, Exception) else call.reply.set_result)(
                        reply
                    )

    async def _exchange(self, calls: Sequence[Call]) -> list[Any]:
        commands = [call.command for call in calls]
        replicas = self.replicas if any(call.durable for call in calls) else 0
        if replicas:
            commands.append(("WAIT", replicas, REPLICA_TIMEOUT_MS))
        async with asyncio.timeout(TIMEOUT_S):
            await self._drop_if_closed()
            packed = [hiredis.pack_command(each) for each in commands]  # type: ignore[arg-type]
            await self._connection.send_packed_command(packed)
            replies = [await self._read() for _ in commands]
        if replicas and not (isinstance(confirmed := replies.pop(), int) and confirmed >= replicas):
            problem = "A Redis replica has not confirmed the write."
            return [
                UnavailableError(problem) if c.durable else r for c, r in zip(calls, replies, strict=True)
            ]
        return replies

    async def _drop_if_closed(self) -> None:
        """Notice that the server has restarted before sending, while trying again is still safe."""
        try:
            closed = self._connection.is_connected and await self._connection.can_read()
        except exceptions.ConnectionError:
            closed = True
        if closed:
            await self._connection.disconnect(nowait=True)

    async def _read(self) -> Any:
        try:
            return await self._connection.read_response()
        except exceptions.NoPermissionError:
            return AccessError("This Redis user is not allowed a command, key or channel that is needed.")
        except exceptions.ResponseError as error:
            return error


def _explain(error: Exception) -> Exception:
    if isinstance(error, exceptions.AuthenticationError):
        return AccessError("Redis refused the user name or password.")
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return AccessError("Redis's certificate is not trusted. Add ?ssl_ca_certs=FILE to the URL.")
    if isinstance(error, exceptions.RedisError | OSError):
        unavailable = UnavailableError("Redis is not answering.")
        unavailable.__cause__ = error
        return unavailable
    return error
