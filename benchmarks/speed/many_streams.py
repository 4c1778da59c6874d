"""Thousands of live streams, each with a row every 10 seconds through /v1/rows; and reads among them."""

import json
import random
import time
from collections.abc import Callable, Iterator

import eigenstream
from benchmarks.healthy import simulate
from benchmarks.speed import load
from benchmarks.speed.servers import Server, by_role, eigenstream_up, listed
from benchmarks.tables import print_table
from eigenstream.batch import Batch

FEATURES = 38
PERIOD_SECONDS = 10
STREAMS_A_REQUEST = 100
PROBE_ROWS = 1000  # enough for two blocks
READS = {
    "Components": "/v1/streams/{}/components",
    "Scores": "/v1/streams/{}/scores?limit=100",
    "Stream list": "/v1/streams",
}


class Gateway:
    """Sends for many streams. Each reads the same long simulation from a place of its own."""

    def __init__(self, streams: int, warm_rows: int) -> None:
        self.names = [f"device-{n:05}" for n in range(streams)]
        source = simulate("autocorrelated", warm_rows + streams + 2 * PROBE_ROWS, FEATURES)
        self.template, self.source = source[:warm_rows], source[warm_rows:]
        self.sent = dict.fromkeys(self.names, 0)
        self.origin = time.time()

    def next_round(self, rows: Callable[[int], int] = lambda number: 1) -> Iterator[bytes]:
        for first in range(0, len(self.names), STREAMS_A_REQUEST):
            numbers = range(first, min(first + STREAMS_A_REQUEST, len(self.names)))
            yield load.post("/v1/rows", {"batches": [self.next_batch(n, rows(n)) for n in numbers]})

    def next_batch(self, number: int, rows: int) -> dict:
        name = self.names[number]
        start, self.sent[name] = self.sent[name], self.sent[name] + rows
        times = [self.origin + PERIOD_SECONDS * (row - PROBE_ROWS) for row in range(start, start + rows)]
        readings = self.source[number + start : number + start + rows]
        return {"stream": name, **load.table(readings), "timestamps": times}

    async def until_scored(self, server: Server) -> None:
        """Waits for the streams that were sent to last, among which every partition has some."""
        await load.until_scored(server.port, {name: self.sent[name] for name in self.names[-200:]})


async def start_warm(server: Server, gateway: Gateway, rounds: int) -> None:
    """Start every stream from one snapshot, which takes a fraction of the time of as many warm-ups.

    Streams of one age would all learn a block in the same round, or none would. So some get a head start, and
    in each round as many learn as in a fleet that has run for long.
    """
    await load.send_all(server.port, [[load.post("/v1/streams/template/rows", load.table(gateway.template))]])
    await load.until_scored(server.port, {"template": len(gateway.template)})
    connection = await load.Connection.open(server.port)
    version = json.loads(await connection.ask(load.get("/v1/streams/template/components")))["version"]
    snapshot = eigenstream.load(await connection.ask(load.get(f"/v1/streams/template/snapshots/{version}")))
    rule = {"pattern": "device-*", "settings": {"start_from": {"stream": "template", "version": version}}}
    await connection.ask(load.post("/v1/rules/warm", rule, method="PUT"))
    connection.transport.close()
    first, second = block_ends(snapshot, gateway.source[:PROBE_ROWS])[:2]

    def head_start(number: int) -> int:
        due_round = number % (second - first)
        return second - 1 - due_round if due_round < rounds else 1

    await load.send_all(server.port, [gateway.next_round(head_start)])
    await gateway.until_scored(server)


def block_ends(snapshot, batch: Batch) -> list[int]:
    """After how many rows a detector that starts from the snapshot learns."""
    detector, revisions = eigenstream.Detector(), []
    detector.restore(snapshot)
    for row in range(len(batch)):
        revisions.append(detector.revision)
        detector.process(batch[row : row + 1])
    return [rows for rows in range(1, len(batch)) if revisions[rows] != revisions[rows - 1]]


async def many_streams(size: float, warm_rows: int) -> None:
    gateway, rounds = Gateway(max(round(10_000 * size), 1), warm_rows), 3 if size >= 1 else 1
    with eigenstream_up() as server:
        started = time.perf_counter()
        await start_warm(server, gateway, rounds)
        starting = ["Starting them from one snapshot", f"{time.perf_counter() - started:.0f} s"]
        figures = await keep_up(server, gateway, rounds)
        print_table(f"{len(gateway.names):,} live streams", ["Measure", "Figure"], [starting, *figures])
        await time_reads(server, gateway.names, max(round(500 * size), 20))


async def keep_up(server: Server, gateway: Gateway, rounds: int) -> list[list[str]]:
    requests = [request for _ in range(rounds) for request in gateway.next_round()]
    per_second = len(requests) / rounds / PERIOD_SECONDS
    before, started = server.cpu_seconds(), time.perf_counter()
    latencies = await load.send_paced(server.port, requests, per_second, connections=1)
    await gateway.until_scored(server)
    seconds = time.perf_counter() - started
    cpu = by_role(server.cpu_seconds(), before)
    memory = by_role(server.per_process(lambda process: process.memory_info().rss / 1e6))
    return [
        ["Rows scored", f"{await rows_scored(server):,} of {sum(gateway.sent.values()):,}"],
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
        rows += sum(stream["rows_scored"] for stream in page["streams"] if stream["name"] != "template")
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
