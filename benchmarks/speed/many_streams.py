"""Thousands of live streams, each with a row every 10 seconds through /v1/rows; and reads among them."""

import json
import random
import time
from collections.abc import Iterator

import eigenstream
from benchmarks.healthy import simulate
from benchmarks.speed import load
from benchmarks.speed.servers import Server, by_role, eigenstream_up, listed
from benchmarks.tables import print_table

FEATURES = 38
PERIOD_SECONDS = 10
STREAMS_A_REQUEST = 100
READS = {
    "Components": "/v1/streams/{}/components",
    "Scores": "/v1/streams/{}/scores?limit=100",
    "Stream list": "/v1/streams",
}


class Gateway:
    """Sends for many streams. Each reads the same long simulation from a place of its own."""

    def __init__(self, streams: int, history_rows: int, rounds: int) -> None:
        self.names = [f"device-{n:05}" for n in range(streams)]
        self.source = simulate("autocorrelated", streams + history_rows + rounds, FEATURES)
        self.origin = time.time() - PERIOD_SECONDS * history_rows
        self.sent = 0

    def next_round(self, rows: int, streams_a_request: int) -> Iterator[bytes]:
        times = [self.origin + PERIOD_SECONDS * row for row in range(self.sent, self.sent + rows)]
        for first in range(0, len(self.names), streams_a_request):
            names = enumerate(self.names[first : first + streams_a_request], first + self.sent)
            batches = [
                {"stream": name, **load.table(self.source[at : at + rows]), "timestamps": times}
                for at, name in names
            ]
            yield load.post("/v1/rows", {"batches": batches})
        self.sent += rows

    async def until_scored(self, server: Server) -> None:
        """Waits for the streams of the last request, among which every partition has some."""
        await load.until_scored(server.port, dict.fromkeys(self.names[-STREAMS_A_REQUEST:], self.sent))


def rows_to_warm_up() -> int:
    detector, batch = eigenstream.Detector(), simulate("autocorrelated", 10_000, FEATURES)
    while detector.state == "warming_up":
        detector.process(batch[detector.rows_seen : detector.rows_seen + 1])
    return detector.rows_seen


async def many_streams(size: float) -> None:
    history_rows, rounds = rows_to_warm_up(), 3 if size >= 1 else 1
    gateway = Gateway(max(round(10_000 * size), 1), history_rows, rounds)
    with eigenstream_up() as server:
        started = time.perf_counter()
        await load.send_all(server.port, [gateway.next_round(history_rows, streams_a_request=10)])
        await gateway.until_scored(server)
        seeding = [f"Warming up, {history_rows} rows each", f"{time.perf_counter() - started:.0f} s"]
        figures = await keep_up(server, gateway, rounds)
        print_table(f"{len(gateway.names):,} live streams", ["Measure", "Figure"], [seeding, *figures])
        await time_reads(server, gateway.names, max(round(500 * size), 20))


async def keep_up(server: Server, gateway: Gateway, rounds: int) -> list[list[str]]:
    requests = [request for _ in range(rounds) for request in gateway.next_round(1, STREAMS_A_REQUEST)]
    per_second = len(requests) / rounds / PERIOD_SECONDS
    before, started = server.cpu_seconds(), time.perf_counter()
    latencies = await load.send_paced(server.port, requests, per_second, connections=1)
    await gateway.until_scored(server)
    seconds = time.perf_counter() - started
    cpu = by_role(server.cpu_seconds(), before)
    memory = by_role(server.per_process(lambda process: process.memory_info().rss / 1e6))
    return [
        ["Rows scored", f"{await rows_scored(server):,} of {len(gateway.names) * gateway.sent:,}"],
        [
            "From when the last POST was due to its scores",
            f"{seconds - (len(requests) - 1) / per_second:.2f} s",
        ],
        ["POST: median / p99 / longest, ms", " / ".join(load.percentiles_ms(latencies))],
        ["Cores in use", listed({role: used / seconds for role, used in cpu.items()}, ".2f")],
        ["Resident memory, MB", f"{sum(memory.values()):.0f}: {listed(memory, '.0f')}"],
    ]


async def rows_scored(server: Server) -> int:
    """Over all streams: /v1/rows can refuse some of a request's batches, and that must show."""
    connection, query, rows = await load.Connection.open(server.port), "", 0
    while True:
        page = json.loads(await connection.ask(load.get(f"/v1/streams{query}")))
        rows += sum(stream["rows_scored"] for stream in page["streams"])
        if not page["next"]:
            connection.transport.close()
            return rows
        query = f"?cursor={page['next']}"


async def time_reads(server: Server, names: list[str], reads: int) -> None:
    connection, table = await load.Connection.open(server.port), []
    for label, path in READS.items():
        latencies = []
        for name in random.Random(0).choices(names, k=reads):
            started = time.perf_counter()
            await connection.ask(load.get(path.format(name)))
            latencies.append(time.perf_counter() - started)
        table.append([label, *load.percentiles_ms(latencies)])
    connection.transport.close()
    print_table(f"Reads at {len(names):,} streams", ["Read", "Median, ms", "p99, ms", "Longest, ms"], table)
