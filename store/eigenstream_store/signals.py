"""Wake-ups from other processes. They are only hints: whoever waits also looks again now and then."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from redis.exceptions import RedisError

from eigenstream_store import keys
from eigenstream_store.connection import Connection
from eigenstream_store.errors import UnavailableError

LOOK_AGAIN_S = 1.0


class Watch:
    """Collects the topics that were signalled since the last wait."""

    def __init__(self) -> None:
        self._topics: set[str] = set()
        self._signalled = asyncio.Event()

    def signal(self, topic: str) -> None:
        self._topics.add(topic)
        self._signalled.set()

    async def wait(self, timeout_s: float = LOOK_AGAIN_S) -> set[str]:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._signalled.wait()
        self._signalled.clear()
        topics, self._topics = self._topics, set()
        return topics


class Channel:
    """One subscription per process, made when it is first needed. A message holds topics, one a line."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._watches: dict[str, set[Watch]] = {}
        self._listener: asyncio.Task[None] | None = None

    @contextmanager
    def watch(self, topics: Iterable[object]) -> Iterator[Watch]:
        """Enter this before looking at the state, so that no change falls between the look and the wait."""
        if self._listener is None:
            self._listener = asyncio.create_task(self._listen_for_ever())
        watch, names = Watch(), {str(topic) for topic in topics}
        for name in names:
            self._watches.setdefault(name, set()).add(watch)
        try:
            yield watch
        finally:
            for name in names:
                self._watches[name].remove(watch)
                if not self._watches[name]:
                    del self._watches[name]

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
        async with node.client.pubsub() as subscription:
            await subscription.subscribe(self._name)
            async for message in subscription.listen():
                # The first message confirms the subscription, and anything may have happened before it.
                is_news = message["type"] == "message"
                for topic in message["data"].decode().split("\n") if is_news else self._watches:
                    for watch in self._watches.get(topic, ()):
                        watch.signal(topic)
