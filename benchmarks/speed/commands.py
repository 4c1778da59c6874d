"""`send` and `backtest` on files of three sizes, from the command's start to its end."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.speed.interfaces import FEATURES, readings
from benchmarks.speed.servers import EIGENSTREAM, eigenstream_up, own_environment
from benchmarks.tables import print_table

SIZES = (1000, 100_000, 1_000_000)


def run(*arguments: object) -> str:
    """Its seconds and its peak memory."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [*EIGENSTREAM, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=own_environment(),
    )
    with process.stderr:
        said = process.stderr.read()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise RuntimeError(said.decode())
    return f"{time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1000:,.0f} MB"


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
