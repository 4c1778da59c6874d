"""`send` and `backtest` on files of three sizes, from the command's start to its end."""

import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.faults.rig import own_environment
from benchmarks.speed.interfaces import FEATURES, readings
from benchmarks.speed.servers import EIGENSTREAM, eigenstream_up
from benchmarks.tables import print_table

SIZES = (1000, 100_000, 1_000_000)


def run(*arguments: object) -> str:
    """Its seconds and its peak memory."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as said:
        command = [*EIGENSTREAM, *map(str, arguments)]
        process = psutil.Popen(command, stdout=said, stderr=said, env=own_environment())
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            said.seek(0)
            raise RuntimeError(said.read().decode())
    return f"{time.perf_counter() - started:.1f} s, {peak / 1e6:,.0f} MB"


def commands(size: float, warm_rows: int) -> None:
    sizes, table = [max(round(rows * size), 200) for rows in SIZES], {}
    with tempfile.TemporaryDirectory() as scratch, eigenstream_up() as server:
        csv, parquet, scores, report = (
            Path(scratch, name) for name in ("a.csv", "a.parquet", "out.csv", "out.html")
        )
        for number, rows in enumerate(sizes):
            frame = readings(rows, "daily cycle")
            frame.index = pd.to_datetime(frame.index, unit="s")
            frame.to_csv(csv)
            frame.to_parquet(parquet)
            cases = {
                "`backtest`, CSV": ("backtest", csv),
                "`backtest`, Parquet": ("backtest", parquet),
                "`backtest --out --report`, CSV": ("backtest", csv, "--out", scores, "--report", report),
                "`send`, CSV, until scored": (
                    "send",
                    csv,
                    "--stream",
                    f"file-{number}",
                    "--url",
                    f"http://127.0.0.1:{server.port}",
                ),
            }
            for name, arguments in cases.items():
                table.setdefault(name, [name]).append(run(*arguments))
    columns = [f"{rows:,} rows" for rows in sizes]
    print_table(f"Files of {FEATURES} features", ["Command", *columns], list(table.values()))
