"""Goes past each stated limit, with the API and the worker under a cap on their memory.

Run with `python -m benchmarks.limits`. Needs Linux. Exits with 1 if a reply is wrong or a process dies.
"""

import gzip
import io
import json
import re
import socket
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import click
import httpx
import numpy as np
import psutil

from benchmarks.faults.rig import Embedded, Processes, Rig, wait_for
from benchmarks.tables import print_table
from eigenstream import limits
from eigenstream.formats.body import NPY_TYPE

CAP_MIB = 2048  # as in deploy/kubernetes
FULL = limits.MAX_BODY_BYTES - 100
ROWS = "/v1/streams/pump/rows"
REFUSED = {413, 422}

Trial = tuple[str, set[int], Callable[[], list[int]]]  # what is sent, the statuses allowed, and how


def npy(rows: int, features: int, decimals: int = 15) -> dict:
    np.save(file := io.BytesIO(), np.random.default_rng(0).normal(size=(rows, features)).round(decimals))
    return {"content": file.getvalue(), "headers": {"Content-Type": NPY_TYPE}}


def repeated(start: bytes, item: bytes, end: bytes = b"", size: int = FULL) -> bytes:
    return start + item * (size // len(item)) + end


def single_requests(http: httpx.Client) -> Iterator[Trial]:
    def post(path: str = ROWS, **options) -> Callable[[], list[int]]:
        return lambda: [http.post(path, **options).status_code]

    csv = {"Content-Type": "text/csv"}
    bomb = gzip.compress(b" " * 2**26) * 16
    sparse = json.dumps([{f"x{n % limits.MAX_FEATURES}": 1} for n in range(limits.MAX_ROWS)])
    yield "A body of 64 MiB, in chunks", {413}, post(content=(b" " * 2**20 for _ in range(64)))
    yield "Gzip that unpacks to 1 GiB", {413}, post(content=bomb, headers={"Content-Encoding": "gzip"})
    yield "A million nested arrays", REFUSED, post(content=b"[" * 10**6)
    yield "11 million empty objects", REFUSED, post(content=repeated(b"[", b"{},", b"{}]"))
    yield "16 million rows of CSV", REFUSED, post(content=repeated(b"a\n", b"1\n"), headers=csv)
    yield "16 million columns of CSV", REFUSED, post(content=repeated(b"", b"1,", b"1\n"), headers=csv)
    yield "100,001 rows", REFUSED, post(**npy(limits.MAX_ROWS + 1, 1))
    yield "10,001 features", REFUSED, post(**npy(1, limits.MAX_FEATURES + 1))
    yield "Sparse objects that span a billion cells", REFUSED, post(content=sparse)
    yield "A feature name of 32 MiB", REFUSED, post(content=repeated(b'{"', b"x", b'": 1}'))
    yield "A stream name of 201 characters", REFUSED, post(f"/v1/streams/{'x' * 201}/rows", json={"x": 1})
    yield "A snapshot of 32 MiB of zeros", REFUSED, post("/v1/streams/pump/snapshots", content=bytes(FULL))


def crowds(http: httpx.Client) -> Iterator[Trial]:
    def at_once(path: str, content: bytes) -> Callable[[], list[int]]:
        def send() -> list[int]:
            with ThreadPoolExecutor(16) as threads:
                return [*threads.map(lambda _: http.post(path, content=content).status_code, range(16))]

        return send

    nested = repeated(b"[", b'{"ab":["cd"]},', b"1]", size=29_000_000)
    texts = repeated(b'{"codes":[[', b'"abcde",', b"1]]}")
    inverse = "/v1/streams/quiet/inverse-transform"
    yield "16 bodies at once, of 4 million arrays and objects", REFUSED | {503}, at_once(ROWS, nested)
    yield "16 at once, of 4 million texts for readings", REFUSED | {503}, at_once(ROWS, texts)
    yield "16 at once, of 4 million texts for codes", REFUSED | {503}, at_once(inverse, texts)
    yield "300 event connections", {200, 503}, lambda: held_open(http, 300, "GET /v1/events")


def largest_batches(http: httpx.Client) -> Iterator[Trial]:
    """Within the limits, so they have to be scored."""

    def scored(stream: str, rows: int, features: int) -> list[int]:
        status = http.post(f"/v1/streams/{stream}/rows", **npy(rows, features)).status_code
        wait_for(lambda: http.get(f"/v1/streams/{stream}").json()["rows_scored"] >= rows, stream, 900)
        found = http.get(f"/v1/streams/{stream}").json()
        return [500 if found["rows_failed"] or found["rows_unlearned"] else status]

    yield "100,000 rows of 40 features, until scored", {202}, lambda: scored("long", limits.MAX_ROWS, 40)
    yield "400 rows of 10,000 features, until scored", {202}, lambda: scored("wide", 400, limits.MAX_FEATURES)


def without_a_worker(http: httpx.Client) -> Iterator[Trial]:
    def push(streams: list[str], **options) -> list[int]:
        return [http.post(f"/v1/streams/{name}/rows", **options).status_code for name in streams]

    wait = f"POST {ROWS}?wait=true"
    yield "700 waiting requests", {202, 503}, lambda: held_open(http, 700, wait, '{"x": 1}')
    yield "20 MB to one stream", {202, 503}, lambda: push(["flood"] * 20, **npy(16_000, 8))
    yield "200 streams, of 100", {202, 409}, lambda: push([f"s{n}" for n in range(200)], json={"x": 1})
    many = [f"s{n % 90}" for n in range(270)]
    yield "270 MB to 90 streams", {202, 503}, lambda: push(many, **npy(16_000, 8))


def held_open(http: httpx.Client, count: int, request: str, body: str = "") -> list[int]:
    message = f"{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    address = (http.base_url.host, http.base_url.port)
    with ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(address, 120)) for _ in range(count)]
        for connection in connections:
            connection.sendall(message)
        return [int(connection.recv(12)[-3:]) for connection in connections]


def beside_a_flood(http: httpx.Client) -> list[list[str]]:
    """From a quiet stream's POST to its score: alone, and while senders fill another's queue."""
    batch = npy(10_000, 38, decimals=4)  # short readings, of which a turn holds the most
    stop = threading.Event()
    statuses: Counter[int] = Counter()

    def flood() -> None:
        while not stop.is_set():
            statuses[status := http.post("/v1/streams/loud/rows", **batch).status_code] += 1
            stop.wait(0.1 * (status == 503))

    def timed() -> list[str]:
        seconds = []
        for _ in range(1000):
            reply = http.post("/v1/streams/quiet/rows?wait=true", **npy(1, 8)).raise_for_status()
            seconds.append(reply.elapsed.total_seconds())
        return [f"{1000 * each:.0f}" for each in np.percentile(seconds, [50, 99])]

    http.post("/v1/streams/quiet/rows?wait=true", **npy(2000, 8)).raise_for_status()
    alone = timed()
    with ThreadPoolExecutor() as threads:
        floods = [threads.submit(flood) for _ in range(2)]
        try:
            wait_for(lambda: statuses[503], "the flood to be refused")
            crowded = timed()
        finally:
            stop.set()
    for each in floods:
        each.result()
    return [["Alone", *alone], [f"Beside a flood that got {tallied(statuses)}", *crowded]]


def tallied(statuses: Counter[int]) -> str:
    return ", ".join(f"{count} x {status}" for status, count in sorted(statuses.items()))


def peak_mib(process: psutil.Process) -> int:
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) // 1024


def attempt(trial: Trial, api: psutil.Process, worker: psutil.Process) -> tuple[list, bool]:
    """A row of the table, and whether the limit held."""
    what, allowed, send = trial
    cpu = sum(api.cpu_times()[:2])
    statuses = Counter(send())
    replies = tallied(statuses)
    row = [what, replies, f"{sum(api.cpu_times()[:2]) - cpu:.2f}", peak_mib(api), peak_mib(worker)]
    click.echo(f"{what}: {replies}", err=True)
    is_refusal_due = allowed != {202}
    return row, statuses.keys() <= allowed and (max(statuses) >= 400) == is_refusal_due


@click.command()
def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        server = Embedded(processes, 1024 * 2**20)
        rig = Rig(processes, server.url, server.client, EIGENSTREAM_MAX_STREAMS="100")
        rig.start(apis=1, workers=1)
        [(url, api)], [worker] = rig.apis.items(), rig.workers
        for process in (api, worker):
            process.rlimit(psutil.RLIMIT_DATA, (CAP_MIB * 2**20,) * 2)
        with httpx.Client(base_url=url, timeout=300, trust_env=False) as http:
            latencies = beside_a_flood(http)
            groups = (single_requests, crowds, largest_batches)
            results = [attempt(trial, api, worker) for group in groups for trial in group(http)]
            worker.suspend()
            results += [attempt(trial, api, worker) for trial in without_a_worker(http)]
        log = processes.logs()

    header = ["Sent", "Replies", "API CPU, s", "API's peak so far, MiB", "Worker's"]
    print_table(f"Under a cap of {CAP_MIB} MiB a process", header, [row for row, _ in results])
    print_table("A quiet stream, from POST to score", ["", "Median, ms", "p99, ms"], latencies)
    if failed := [row[0] for row, held in results if not held] + [log] * ("Traceback" in log):
        raise click.ClickException("\n".join(failed))


if __name__ == "__main__":
    main()
