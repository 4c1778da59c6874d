"""What one stream costs, by its number of features. Run with `python -m benchmarks.sizing`."""

import statistics
import tempfile
import time
from pathlib import Path
from typing import get_args

import httpx
from threadpoolctl import threadpool_limits

from benchmarks.faults.rig import Embedded, Processes, Rig
from benchmarks.healthy import simulate
from benchmarks.speed.load import table
from benchmarks.tables import print_table
from eigenstream.batch import Batch
from eigenstream.detection.detector import Detector
from eigenstream_store import keys
from eigenstream_workers.allowance import SQUEEZE_ABOVE

WIDTHS = (3, 8, 20, 38, 200)
WARM_UP_ROWS, ROWS = 2000, 12_000
LAST_ROWS, BATCH_ROWS = 2000, 10
SQUEEZED_WITHIN_S = 15  # the allowance halves every second, from 64 MiB to 16 KiB


def in_a_detector(rows: Batch) -> tuple[list[int], float]:
    """The bytes of a checkpoint, of a snapshot and in memory; and the CPU seconds of a row."""
    detector = Detector()
    detector.process(rows[:WARM_UP_ROWS])
    started = time.process_time()
    detector.process(rows[WARM_UP_ROWS:])
    row_s = (time.process_time() - started) / (ROWS - WARM_UP_ROWS)
    return [len(detector.checkpoint()), len(detector.snapshot().to_bytes()), detector.nbytes], row_s


def in_redis(server: Embedded, http: httpx.Client, rows: Batch) -> float:
    """The bytes of all a stream's keys, on average between one checkpoint and the next."""
    stream = f"width-{len(rows.features)}"

    def size_after(batch: Batch) -> int:
        http.post(f"/v1/streams/{stream}/rows?wait=true", json=table(batch)).raise_for_status()
        names = (keys.of_stream(kind, stream) for kind in get_args(keys.StreamKey))
        return sum(server.client.memory_usage(name, samples=0) or 0 for name in names)

    for start in range(0, ROWS - LAST_ROWS, 200):
        size_after(rows[start : start + 200])
    starts = range(ROWS - LAST_ROWS, ROWS, BATCH_ROWS)
    return statistics.mean(size_after(rows[start : start + BATCH_ROWS]) for start in starts)


def main() -> None:
    figures = []
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes, threadpool_limits(1):
        server = Embedded(processes)
        server.client.setrange("ballast", int((SQUEEZE_ABOVE + 0.01) * server.memory_bytes), "x")
        rig = Rig(processes, server.url, server.client)
        rig.start(apis=1, workers=1)
        time.sleep(SQUEEZED_WITHIN_S)
        with httpx.Client(base_url=next(iter(rig.apis)), timeout=60, trust_env=False) as http:
            for width in WIDTHS:
                rows = simulate("daily cycle", ROWS, width)
                sizes, row_s = in_a_detector(rows)
                kib = [f"{size / 1024:,.0f}" for size in (*sizes, in_redis(server, http, rows))]
                figures.append([width, *kib, f"{1e6 * row_s:.0f}"])
    header = ["Checkpoint, KiB", "Snapshot, KiB", "In a worker, KiB", "In Redis, KiB", "CPU per row, us"]
    print_table("One stream, with the least history", ["Features", *header], figures)


if __name__ == "__main__":
    main()
