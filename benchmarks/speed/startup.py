"""What Eigenstream costs when it has nothing to do."""

import statistics
import subprocess
import tempfile
import time

from benchmarks.speed.servers import EIGENSTREAM, Server, by_role, eigenstream_up, listed
from benchmarks.tables import print_table
from eigenstream_client import Client

SETTLE_SECONDS = 5  # for the workers to share out the partitions


def startup(size: float) -> None:
    help_seconds = statistics.median(time_help() for _ in range(5))
    idle_seconds = max(10 * size, 1)
    with tempfile.TemporaryDirectory() as cache:
        with eigenstream_up(NUMBA_CACHE_DIR=cache) as server:
            first_ever = seconds_to_score(server)
        with eigenstream_up(NUMBA_CACHE_DIR=cache) as server:
            later = seconds_to_score(server)
            time.sleep(SETTLE_SECONDS)
            before = server.cpu_seconds()
            time.sleep(idle_seconds)
            cpu = by_role(server.cpu_seconds(), before)
            memory = by_role(server.per_process(lambda process: process.memory_info().rss / 1e6))
    print_table(
        "Starting and idling",
        ["Measure", "Figure"],
        [
            ["`eigenstream --help`", f"{help_seconds:.2f} s"],
            ["`up` on an empty folder, until ready", f"{server.seconds_to_ready:.1f} s"],
            ["Until the first score", f"{later:.1f} s"],
            ["The same, with the kernels still to compile", f"{first_ever:.1f} s"],
            ["CPU when idle", f"{sum(cpu.values()) / idle_seconds:.1%} of a core"],
            ["Resident memory when idle, MB", listed(memory, ".0f")],
        ],
    )


def seconds_to_score(server: Server) -> float:
    started = time.perf_counter()
    with Client(f"http://127.0.0.1:{server.port}") as client:
        client.push("first", {"x": 1.0})
        client.scores("first", from_row=0, wait=30)
    return server.seconds_to_ready + time.perf_counter() - started


def time_help() -> float:
    started = time.perf_counter()
    subprocess.run([*EIGENSTREAM, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started
