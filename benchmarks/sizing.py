"""What one stream costs, by its number of features. Run with `python -m benchmarks.sizing`."""

import time

from threadpoolctl import threadpool_limits

from benchmarks.faults.traffic import simulate
from benchmarks.tables import print_table
from eigenstream.detection.detector import Detector

WARM_UP_ROWS, ROWS = 2000, 12_000


def measure(features: int) -> list[str]:
    rows, detector = simulate(ROWS, features, seed=0), Detector()
    detector.process(rows[:WARM_UP_ROWS])
    started = time.process_time()
    detector.process(rows[WARM_UP_ROWS:])
    row_us = 1e6 * (time.process_time() - started) / (ROWS - WARM_UP_ROWS)
    sizes = (len(detector.checkpoint()), len(detector.snapshot().to_bytes()), detector.nbytes)
    return [str(features), *(f"{size / 1024:,.0f}" for size in sizes), f"{row_us:.0f}"]


if __name__ == "__main__":
    with threadpool_limits(1):
        table = [measure(features) for features in (3, 8, 38, 200)]
    print_table(
        "One stream",
        ["Features", "Checkpoint, KiB", "Snapshot, KiB", "In a worker, KiB", "CPU per row, us"],
        table,
    )
