"""Far more rows than Redis can hold, through `eigenstream up`: do memory and disk stay flat?

Run with `python -m benchmarks.soak`. Exits with 1 if they do not, or if a row is refused or goes unscored.
"""

import io
import json
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import httpx
import numpy as np
import psutil
import redis

from benchmarks.faults.rig import EIGENSTREAM, Processes, address_of
from benchmarks.speed.servers import listed, role_of
from benchmarks.tables import print_table
from eigenstream.formats.body import NPY_TYPE
from eigenstream_store import keys
from eigenstream_store.embedded import DataFolder

ACTIVE_STREAMS = 20  # at a time; the others are idle, and their models have to leave the worker
MOST_QUEUED_BATCHES = 30
MOST_REFUSALS = 60  # a second apart; then the streams do not fit
ROWS_PER_FAULT = 5000
PARTS = 10
FLAT = 1.15  # the most that the last third's peak may be of the middle third's
MIB = 2**20


@dataclass(frozen=True)
class Load:
    rows: int
    streams: int
    features: int
    batch_rows: int

    @property
    def count(self) -> int:
        return self.rows // self.batch_rows

    def batches(self) -> Iterator[tuple[str, bytes]]:
        """Groups of streams take turns, and each group has four."""
        generator = np.random.default_rng(0)
        mixing = generator.normal(size=(2, self.features))
        for number in range(self.count):
            group = 4 * self.streams * number // self.count // ACTIVE_STREAMS
            values = generator.normal(size=(self.batch_rows, 2)) @ mixing
            values += 0.05 * generator.normal(size=values.shape)
            if generator.random() < self.batch_rows / ROWS_PER_FAULT:
                values[-40:, generator.integers(self.features)] += 10
            np.save(body := io.BytesIO(), values)
            stream = (group * ACTIVE_STREAMS + number % ACTIVE_STREAMS) % self.streams
            yield f"device-{stream}", body.getvalue()


class Soak:
    def __init__(self, up: psutil.Popen, data: DataFolder, http: httpx.Client) -> None:
        self.refused = 0
        self.peaks: list[dict[str, float]] = [{} for _ in range(PARTS)]  # in MiB
        self._data, self._http = data, http
        self._roles = {process: role_of(process) for process in up.children()}
        self._redis = redis.Redis.from_url(data.url)

    def run(self, load: Load) -> None:
        for number, (stream, body) in enumerate(load.batches()):
            headers = {"Content-Type": NPY_TYPE, "Idempotency-Key": str(number)}
            path = f"/v1/streams/{stream}/rows"
            while (reply := self._http.post(path, content=body, headers=headers)).status_code == 503:
                self.refused += 1
                if self.refused > MOST_REFUSALS:
                    raise click.ClickException(f"After {number * load.batch_rows:,} rows: {reply.text}")
                time.sleep(1)
            reply.raise_for_status()
            if number % 20 == 0:
                self.wait_for_queue(MOST_QUEUED_BATCHES * load.batch_rows)
                self._sample(peaks := self.peaks[number * PARTS // load.count])
            if number % 1000 == 0:
                click.echo(f"{number * load.batch_rows:,} rows: {listed(peaks, '.0f')}", err=True)
        self.wait_for_queue(0)

    def wait_for_queue(self, rows: int) -> None:
        """A sender that outran the workers would be refused for that, and not for want of memory."""
        while self._queued_rows() > rows:
            time.sleep(0.25)

    def metric(self, name: str) -> float:
        return float(
            re.search(rf"^eigenstream_{name} (\S+)", self._http.get("/metrics").text, re.MULTILINE)[1]
        )

    def cpu_seconds(self) -> dict[str, float]:
        return self._by_role(lambda process: sum(process.cpu_times()[:4]))

    def _queued_rows(self) -> int:
        reads = self._redis.pipeline(transaction=False)
        for partition in range(keys.PARTITIONS):
            reads.hmget(keys.of_partition("totals", partition), "rows_accepted", "rows_scored")
        return sum(int(accepted or 0) - int(scored or 0) for accepted, scored in reads.execute())

    def _sample(self, peaks: dict[str, float]) -> None:
        sizes = {"Redis's data": self._redis.info("memory")["used_memory"]}
        sizes |= self._by_role(lambda process: process.memory_info().rss)
        with suppress(FileNotFoundError):  # a rewrite has just ended
            sizes["disk"] = sum(file.stat().st_size for file in self._data.path.rglob("*"))
        peaks |= {name: max(size / MIB, peaks.get(name, 0)) for name, size in sizes.items()}

    def _by_role(self, measure) -> dict[str, float]:
        figures = dict.fromkeys(("redis", "api", "worker"), 0.0)
        for process, role in self._roles.items():
            if role in figures:
                figures[role] += measure(process)
        return figures


def growing(peaks: list[dict[str, float]]) -> list[str]:
    third = PARTS // 3
    middle, last = peaks[-2 * third : -third], peaks[-third:]
    return [
        name
        for name in peaks[-1]
        if max(part[name] for part in last) > FLAT * max(part[name] for part in middle)
    ]


@click.command()
@click.option("--rows", default=20_000_000, show_default=True)
@click.option("--streams", default=400, show_default=True)
@click.option("--features", default=8, show_default=True)
@click.option("--batch-rows", default=1000, show_default=True)
@click.option("--redis-memory", default=256, show_default=True, help="MiB.")
@click.option("--model-memory", default=4, show_default=True, help="MiB.")
@click.option("--settings", default="{}", help="Of the streams, as JSON.")
def main(
    rows: int,
    streams: int,
    features: int,
    batch_rows: int,
    redis_memory: int,
    model_memory: int,
    settings: str,
) -> None:
    load = Load(rows, streams, features, batch_rows)
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        data = DataFolder(Path(folder, "data"))
        options = ["--data", data.path, "--redis-memory", redis_memory, "--model-memory", model_memory]
        up = processes.launch("up", [*EIGENSTREAM, "up", "--port", 0, "--apis", 1, "--workers", 2, *options])
        with httpx.Client(base_url=address_of(up), timeout=120, trust_env=False) as http:
            http.put("/v1/rules/all", json={"settings": json.loads(settings)}).raise_for_status()
            soak = Soak(up, data, http)
            soak.run(load)
            scored, failed = soak.metric("rows_scored_total"), soak.metric("rows_failed_total")
        cpu, log = soak.cpu_seconds(), up.log.read_text()

    table = [
        [f"{rows * (n + 1) // PARTS:,}", *(f"{size:.0f}" for size in part.values())]
        for n, part in enumerate(soak.peaks)
    ]
    print_table("Peaks in MiB; those of processes are resident memory", ["Up to row", *soak.peaks[0]], table)
    print_table("CPU per row", ["Role", "us"], [[role, f"{1e6 * s / rows:.1f}"] for role, s in cpu.items()])
    click.echo(f"\n{scored:,.0f} rows scored, {failed:.0f} failed, {soak.refused} requests refused")
    problems = [f"{name} grows" for name in growing(soak.peaks)]
    if soak.refused or failed or scored != load.count * batch_rows:
        problems.append("not every row was taken at once and scored")
    if "Traceback" in log or "Starting it again" in log:
        problems.append(f"a process failed:\n{log}")
    if problems:
        raise click.ClickException("; ".join(problems))


if __name__ == "__main__":
    main()
