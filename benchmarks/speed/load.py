"""A load generator that leaves the cores to the server: requests are bytes, made before the clock starts."""

import asyncio
import json
import time
from collections.abc import Iterable, Sequence

import httptools
import msgspec
import numpy as np

from eigenstream.batch import Batch

STALL_SECONDS = 300
SENSOR_DECIMALS = 4  # which makes readings as long as a sensor's: about seven digits


def table(batch: Batch, decimals: int = SENSOR_DECIMALS) -> dict:
    rows = batch.values.round(decimals).tolist()
    return {"features": batch.features, "rows": rows, "timestamps": batch.timestamps.tolist()}


def post(path: str, document: object, method: str = "POST") -> bytes:
    body = msgspec.json.encode(document)
    headers = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body


def get(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()


class Connection(asyncio.Protocol):
    """One keep-alive connection, with one request under way at a time."""

    @classmethod
    async def open(cls, port: int) -> Connection:
        return (await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port))[1]

    def connection_made(self, transport) -> None:
        self.transport, self.parser, self.reply = transport, httptools.HttpResponseParser(self), None

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def connection_lost(self, error) -> None:
        if self.reply and not self.reply.done():
            self.reply.set_exception(error or ConnectionError("the server closed the connection"))

    def on_body(self, part: bytes) -> None:
        self.body += part

    def on_message_complete(self) -> None:
        if not self.reply.cancelled():
            self.reply.set_result(self.parser.get_status_code())

    async def ask(self, request: bytes) -> bytes:
        """The body of a successful reply. After a 503 it asks again, as a sender should."""
        async with asyncio.timeout(STALL_SECONDS):
            while (status := await self._exchange(request)) == 503:
                await asyncio.sleep(0.1)
        if status >= 300:
            raise RuntimeError(f"{request[:60]!r} got {status}: {self.body[:500]!r}")
        return self.body

    def _exchange(self, request: bytes) -> asyncio.Future:
        self.body, self.reply = b"", asyncio.get_running_loop().create_future()
        self.transport.write(request)
        return self.reply


async def send_all(port: int, lanes: Sequence[Iterable[bytes]]) -> None:
    """Send each lane's requests in order, on a connection of its own, as fast as the server takes them."""

    async def send(lane: Iterable[bytes]) -> None:
        connection = await Connection.open(port)
        for request in lane:
            await connection.ask(request)
        connection.transport.close()

    await asyncio.gather(*map(send, lanes))


async def send_paced(
    port: int, requests: Sequence[bytes], per_second: float, connections: int
) -> list[float]:
    """Send on a timetable. A latency counts from when its request was due, so that stalls show."""
    opened = [await Connection.open(port) for _ in range(connections)]
    timetable, latencies, start = enumerate(requests), [0.0] * len(requests), time.perf_counter()

    async def send(connection: Connection) -> None:
        for number, request in timetable:
            due = start + number / per_second
            await asyncio.sleep(due - time.perf_counter())
            due = min(due, time.perf_counter())  # timers may fire a little early
            await connection.ask(request)
            latencies[number] = time.perf_counter() - due
        connection.transport.close()

    await asyncio.gather(*map(send, opened))
    return latencies


async def until_scored(port: int, rows_by_stream: dict[str, int]) -> dict[str, dict]:
    """Wait until each stream has scored that many rows, and return what the server says of each."""
    connection, statuses = await Connection.open(port), {}
    for stream, rows in rows_by_stream.items():
        async with asyncio.timeout(STALL_SECONDS):
            while (status := json.loads(await connection.ask(get(f"/v1/streams/{stream}"))))[
                "rows_scored"
            ] < rows:
                await asyncio.sleep(0.02)
        statuses[stream] = status
    connection.transport.close()
    return statuses


def percentiles_ms(latencies: Sequence[float]) -> list[str]:
    """The median, the 99th percentile and the longest."""
    return [f"{1000 * each:.1f}" for each in np.percentile(latencies, [50, 99, 100])]
