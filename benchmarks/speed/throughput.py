"""Rows a second from the first POST to the last score, beside the obvious build."""

import time
from dataclasses import dataclass
from functools import partial

from benchmarks.healthy import simulate
from benchmarks.speed import load
from benchmarks.speed.servers import Server, by_role, eigenstream_up, listed, obvious_build
from benchmarks.tables import print_table

CONNECTIONS = 16
WARM_ROWS = 2100  # by then the detector learns in blocks of their full size
BASELINE_SHARE = 0.25  # of the batches: its pace is steady, and all of them would take minutes


@dataclass(frozen=True)
class Workload:
    streams: int
    features: int
    batch_rows: int
    batches: int  # for each stream, at a size of 1
    decimals: int = load.SENSOR_DECIMALS


WORKLOADS = {
    "bulk": Workload(streams=8, features=38, batch_rows=1000, batches=80),
    "fleet": Workload(streams=100, features=38, batch_rows=10, batches=120),
    "wide": Workload(streams=2, features=512, batch_rows=200, batches=120),
    "digits": Workload(streams=8, features=38, batch_rows=1000, batches=80, decimals=13),
}


class Traffic:
    """Healthy rows for a workload's streams, none of them sent twice."""

    def __init__(self, workload: Workload, batches: int, warm_rows: int) -> None:
        self.workload = workload
        rows = 2 * warm_rows + batches * workload.batch_rows
        self.rows = {
            f"stream-{n}": simulate("autocorrelated", rows, workload.features, seed=n)
            for n in range(workload.streams)
        }
        self.sent = dict.fromkeys(self.rows, 0)
        self.warm_rows = warm_rows

    def next_request(self, stream: str, rows: int, query: str = "") -> bytes:
        batch = self.rows[stream][self.sent[stream] : self.sent[stream] + rows]
        self.sent[stream] += len(batch)
        return load.post(f"/v1/streams/{stream}/rows{query}", load.table(batch, self.workload.decimals))

    def next_round(self, streams, batches: int, query: str = "") -> list[bytes]:
        """Streams take turns."""
        rows = self.workload.batch_rows
        return [self.next_request(stream, rows, query) for _ in range(batches) for stream in streams]

    async def warm_up(self, server: Server) -> None:
        # Streams of different ages do not all learn their blocks at the same moment.
        ages = {
            name: self.warm_rows + n * self.warm_rows // 4 // len(self.rows)
            for n, name in enumerate(self.rows)
        }
        await load.send_all(server.port, [(self.next_request(name, rows) for name, rows in ages.items())])
        statuses = await load.until_scored(server.port, self.sent)
        if any(status.get("state") == "warming_up" for status in statuses.values()):
            raise SystemExit(f"Streams are still warming up after {self.warm_rows} rows. Raise --warm-rows.")

    async def measure(self, server: Server, batches: int) -> tuple[float, list[str]]:
        """Rows a second, and the cells of a table row. One connection carries all of a stream, in order."""
        names = list(self.rows)
        lanes = [self.next_round(names[n::CONNECTIONS], batches) for n in range(min(CONNECTIONS, len(names)))]
        cpu_before, own_before, started = server.cpu_seconds(), time.process_time(), time.perf_counter()
        await load.send_all(server.port, lanes)
        await load.until_scored(server.port, self.sent)
        seconds, own = time.perf_counter() - started, time.process_time() - own_before
        cpu = by_role(server.cpu_seconds(), cpu_before) | {"load": own}
        rows = len(names) * batches * self.workload.batch_rows
        cost = f"{1e6 * sum(cpu.values()) / rows:.1f}"
        return rows / seconds, [f"{rows:,}", f"{seconds:.1f}", f"{rows / seconds:,.0f}", cost, listed(cpu)]


async def side_by_side(name: str, size: float, warm_rows: int) -> None:
    workload, paces, table = WORKLOADS[name], [], []
    systems = [
        ("Obvious build", obvious_build, BASELINE_SHARE),
        ("Eigenstream", eigenstream_up, 1),
        ("Decoding and XADD alone", partial(obvious_build, models=False), 1),
    ]
    for label, start, share in systems:
        batches = max(round(workload.batches * size * share), 1)
        traffic = Traffic(workload, batches, warm_rows)
        with start() as server:
            await traffic.warm_up(server)
            pace, cells = await traffic.measure(server, batches)
        paces.append(pace)
        table.append([label, f"{pace / paces[0]:.1f}x", *cells])
    print_table(
        f"{name.title()}: {workload.streams} streams, {workload.features} features, "
        f"batches of {workload.batch_rows}",
        ["System", "Speed", "Rows", "Seconds", "Rows/s", "CPU µs a row", "CPU seconds"],
        table,
    )
