"""Routes each partition's commands to the server that holds it, be that a lone Redis or a cluster's node.

redis-py's cluster client is not used, because it cannot follow a write with WAIT on the same connection.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.crc import key_slot

from eigenstream_store import keys
from eigenstream_store.errors import NoRoomError, SetupError, UnavailableError
from eigenstream_store.node import Argument, Node
from eigenstream_store.scripts import load_script

SURVEY_EVERY_S = 2
MOVE_WAIT_S = 3  # how long a command waits for its partition to finish moving between nodes
_REDIRECTS = (exceptions.AskError, exceptions.TryAgainError)  # MovedError is an AskError
_PASSING_FAULTS = {"CLUSTERDOWN", "MASTERDOWN", "MISCONF", "BUSY", "NOREPLICAS", "READONLY"}


class Connection:
    """Raises `UnavailableError` for whatever waiting may cure."""

    def __init__(self, url: str) -> None:
        try:
            self._nodes = {url: Node(url)}
        except ValueError, TypeError:
            raise SetupError("The Redis URL should look like redis://host:6379 or rediss://host.") from None
        self._url = url
        self._homes: list[Node] = []
        self._survey: asyncio.Task[None] | None = None
        self._survey_due = 0.0

    async def command(self, partition: int, *command: Argument, durable: bool = False) -> Any:
        """Run one command on a partition's keys."""
        deadline = time.monotonic() + MOVE_WAIT_S
        while True:
            node = await self.node(partition)
            try:
                return await node.submit(*command, durable=durable)
            except _REDIRECTS as error:  # the command was not run, so it may be sent again
                if time.monotonic() > deadline:
                    raise UnavailableError("Data is moving between Redis nodes.") from error
                await asyncio.sleep(0.05)
                await self.survey()
            except exceptions.OutOfMemoryError as error:
                raise NoRoomError("Redis has reached its memory limit (maxmemory).") from error
            except exceptions.ResponseError as error:
                if error.status_code in _PASSING_FAULTS:
                    raise UnavailableError(f"Redis is not ready ({error.status_code}).") from error
                raise

    async def script(self, name: str, partition: int, *arguments: Argument) -> Any:
        """Run a Lua file on a partition's keys."""
        script, prefix = load_script(name), keys.prefix(partition)
        # Neither declared key exists. While a slot migrates, Redis turns such a call away before it starts;
        # otherwise the script could meet a key that has moved halfway through its writes.
        call = (2, prefix, prefix + "-", *arguments)
        try:
            return await self.command(partition, "EVALSHA", script.sha, *call, durable=script.writes)
        except exceptions.NoScriptError:
            return await self.command(partition, "EVAL", script.source, *call, durable=script.writes)

    async def ask(self, verb: str, kind: keys.StreamKey, stream: str, *arguments: Argument) -> Any:
        """Read one of a stream's keys."""
        return await self.command(keys.partition_of(stream), verb, keys.of_stream(kind, stream), *arguments)

    async def ask_all(self, verb: str, kind: keys.PartitionKey, *arguments: Argument) -> list[Any]:
        """Read the same key of every partition."""
        return await from_partitions(lambda p: self.command(p, verb, keys.of_partition(kind, p), *arguments))

    async def now(self) -> float:
        """Unix seconds, by the clock of the server that holds the home partition."""
        seconds, microseconds = await self.command(keys.HOME, "TIME")
        return int(seconds) + int(microseconds) / 1e6

    async def node(self, partition: int) -> Node:
        if not self._homes:
            await self.survey()
        elif time.monotonic() > self._survey_due:
            self._start_survey()
        return self._homes[partition]

    async def primaries(self) -> list[Node]:
        await self.node(keys.HOME)
        return list(dict.fromkeys(self._homes))

    async def survey(self) -> None:
        """Find out which node holds each partition, and how many replicas each node has."""
        await asyncio.shield(self._start_survey())

    async def close(self) -> None:
        if self._survey is not None:
            self._survey.cancel()
        await asyncio.gather(*(node.close() for node in self._nodes.values()))

    def _start_survey(self) -> asyncio.Task[None]:
        if self._survey is None or self._survey.done():
            self._survey_due = time.monotonic() + SURVEY_EVERY_S
            self._survey = asyncio.create_task(self._run_survey())
            self._survey.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._survey

    async def _run_survey(self) -> None:
        homes = await self._ask_any_node()
        for node in dict.fromkeys(homes):
            with suppress(UnavailableError):  # the other nodes' partitions go on
                replicas = await read_info(node, "replication")
                node.replicas = sum("state=online" in value for value in replicas.values())
        self._homes = homes

    async def _ask_any_node(self) -> list[Node]:
        *others, last = self._nodes
        for url in others:
            try:
                return await self._ask(url)
            except UnavailableError:
                self._nodes[url] = self._nodes.pop(url)  # ask it last next time
        return await self._ask(last)

    async def _ask(self, url: str) -> list[Node]:
        node = self._nodes[url]
        if (await read_info(node, "cluster")).get("cluster_enabled") != "1":
            return [node] * keys.PARTITIONS
        ranges = await node.submit("CLUSTER", "SLOTS")
        return [self._owner(key_slot(keys.prefix(p).encode()), ranges) for p in range(keys.PARTITIONS)]

    def _owner(self, slot: int, ranges: list[Any]) -> Node:
        for first, last, (host, port, *_), *_ in ranges:
            if first <= slot <= last:
                url = _with_address(self._url, (host or b"").decode(), port)
                if url not in self._nodes:
                    self._nodes[url] = Node(url)
                return self._nodes[url]
        raise UnavailableError("The Redis cluster has slots that no node serves.")


async def read_info(node: Node, section: str) -> dict[str, str]:
    lines = (await node.submit("INFO", section)).decode().splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


async def from_partitions[T](read: Callable[[int], Awaitable[T]]) -> list[T]:
    """Ask every partition at once."""
    return await asyncio.gather(*(read(partition) for partition in range(keys.PARTITIONS)))


def as_dict(reply: list[bytes]) -> dict[str, bytes]:
    """Pair up the flat reply for a hash."""
    return {field.decode(): value for field, value in zip(reply[::2], reply[1::2], strict=True)}


def _with_address(url: str, host: str, port: int) -> str:
    parts = urlsplit(url)
    credentials, at, _ = parts.netloc.rpartition("@")
    host = host or parts.hostname or ""
    return parts._replace(netloc=f"{credentials}{at}{f'[{host}]' if ':' in host else host}:{port}").geturl()
