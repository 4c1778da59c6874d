"""Wake-ups from other processes. They are only hints: whoever waits also looks again now and then."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from redis.exceptions import RedisError

from eigenstream_store import keys
from eigenstream_store.connection import Connection
from eigenstream_store.errors import UnavailableError

LOOK_AGAIN_S = 1.0


class Watch:
    """Collects the topics that were signalled since the last wait. One task waits on it at a time."""

    def __init__(self) -> None:
        self._topics: set[str] = set()
        self._woken: asyncio.Future[None] | None = None

    def signal(self, topic: str) -> None:
        self._topics.add(topic)
        self._wake()

    def clear(self) -> None:
        self._topics.clear()

    async def wait(self, timeout_s: float = LOOK_AGAIN_S) -> set[str]:
        if not self._topics:
            loop = asyncio.get_running_loop()
            self._woken, timer = loop.create_future(), loop.call_later(timeout_s, self._wake)
            try:
                await self._woken
            finally:
                timer.cancel()
        topics, self._topics = self._topics, set()
        return topics

    def _wake(self) -> None:
        if self._woken and not self._woken.done():
            self._woken.set_result(None)


class Channel:
    """One subscription per process, made when it is first needed. A message holds topics, one a line."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._callbacks: dict[str, set[Callable[[str], None]]] = {}
        self._listener: asyncio.Task[None] | None = None

    @contextmanager
    def watch(self, topics: Iterable[object]) -> Iterator[Watch]:
        """Enter this before looking at the state, so that no change falls between the look and the wait."""
        with self.calling((watch := Watch()).signal, topics):
            yield watch

    @contextmanager
    def calling(self, callback: Callable[[str], None], topics: Iterable[object]) -> Iterator[None]:
        if self._listener is None:
            self._listener = asyncio.create_task(self._listen_for_ever())
        names = {str(topic) for topic in topics}
        for name in names:
            self._callbacks.setdefault(name, set()).add(callback)
        try:
            yield
        finally:
            for name in names:
                self._callbacks[name].remove(callback)
                if not self._callbacks[name]:
                    del self._callbacks[name]

    async def close(self) -> None:
        if self._listener is not None:
            self._listener.cancel()
            await asyncio.wait([self._listener])

    async def _listen_for_ever(self) -> None:
        while True:
            with suppress(RedisError, OSError, UnavailableError):
                await self._listen()
            await asyncio.sleep(0.2)

    async def _listen(self) -> None:
        node = await self._connection.node(keys.HOME)  # a cluster passes messages on to every node
        connection = node.new_connection()
        try:
            await connection.send_command("SUBSCRIBE", self._name)
            while True:
                kind, _, message = await connection.read_response()
                # The first message confirms the subscription, and anything may have happened before it.
                for topic in message.decode().split("\n") if kind == b"message" else self._callbacks:
                    for callback in self._callbacks.get(topic, ()):
                        callback(topic)
        finally:
            await connection.disconnect(nowait=True)
