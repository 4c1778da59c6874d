"""What Eigenstream costs when it has nothing to do."""

import statistics
import subprocess
import time

from benchmarks.speed.servers import EIGENSTREAM, by_role, eigenstream_up, listed
from benchmarks.tables import print_table

SETTLE_SECONDS = 5  # workers may still be importing when the API is ready


def startup(size: float) -> None:
    help_seconds = statistics.median(time_help() for _ in range(5))
    idle_seconds = max(10 * size, 1)
    with eigenstream_up() as server:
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
            ["CPU when idle", f"{sum(cpu.values()) / idle_seconds:.1%} of a core"],
            ["Resident memory when idle, MB", listed(memory, ".0f")],
        ],
    )


def time_help() -> float:
    started = time.perf_counter()
    subprocess.run([*EIGENSTREAM, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started
