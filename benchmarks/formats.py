"""How quickly bodies and files become batches, in CPU time: `python -m benchmarks.formats`."""

import io
import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from eigenstream.formats.body import decode_body
from eigenstream.formats.files import read_file

FEATURES = 38
FILE_ROWS = 100_000


def best_seconds(work, calls=1, tries=5):
    def once():
        start = time.process_time()
        for _ in range(calls):
            work()
        return (time.process_time() - start) / calls

    return min(once() for _ in range(tries))


def make_frame(rows):
    values = np.random.default_rng(0).normal(50, 20, (rows, FEATURES)).round(4)
    frame = pd.DataFrame(values, columns=[f"sensor_{number}" for number in range(FEATURES)])
    return frame.set_index(pd.Index(1798884000.0 + np.arange(rows), name="timestamp"))


def as_table(frame):
    table = {"features": list(frame), "rows": frame.to_numpy().tolist(), "timestamps": list(frame.index)}
    return json.dumps(table).encode(), "application/json"


def as_npy(frame):
    np.save(npy := io.BytesIO(), frame.to_records())
    return npy.getvalue(), "application/x-npy"


def objects(frame):
    return frame.reset_index().to_dict("records")


BODIES = {
    "JSON table": as_table,
    "JSON objects": lambda frame: (json.dumps(objects(frame)).encode(), "application/json"),
    "NDJSON": lambda frame: ("\n".join(map(json.dumps, objects(frame))).encode(), "application/x-ndjson"),
    "CSV": lambda frame: (frame.to_csv().encode(), "text/csv"),
    ".npy": as_npy,
}


def measure_bodies():
    one, many = ({name: body(make_frame(rows)) for name, body in BODIES.items()} for rows in (1, 1000))
    print("| Body | 1 row, microseconds | 1,000 rows, rows a second |\n|---|---|---|")
    for name in one:
        small = best_seconds(partial(decode_body, *one[name]), calls=200)
        large = best_seconds(partial(decode_body, *many[name]), calls=10)
        print(f"| {name} | {small * 1e6:,.0f} | {1000 / large:,.0f} |")
    plain = best_seconds(lambda: np.array(json.loads(many["JSON table"][0])["rows"], float), calls=10)
    print(f"| JSON table by `json` and `np.array`, unchecked | | {1000 / plain:,.0f} |")


def read_through(path):
    with read_file(path) as recording:
        assert sum(map(len, recording.batches())) == recording.rows


def measure_files(folder):
    frame = make_frame(FILE_ROWS)
    frame.index = pd.to_datetime(frame.index, unit="s")
    tags = frame[: FILE_ROWS // 5].melt(var_name="tag", ignore_index=False)
    files = {
        "CSV": (frame.to_csv(), pd.read_csv),
        "CSV, decimal commas and day-first dates": (
            frame.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S"),
            partial(pd.read_csv, sep=";", decimal=",", parse_dates=[0], dayfirst=True),
        ),
        "CSV of tags and values": (
            tags.to_csv(),
            lambda path: pd.read_csv(path, parse_dates=[0]).pivot(index="timestamp", columns="tag"),
        ),
        "JSON Lines": (
            frame.reset_index().to_json(orient="records", lines=True, date_format="iso"),
            partial(pd.read_json, lines=True),
        ),
        "Parquet": (frame.to_parquet(), pd.read_parquet),
    }
    print("\n| File | Million readings a second | pandas, in memory and unchecked |\n|---|---|---|")
    for name, (content, read_in_pandas) in files.items():
        (path := folder / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        millions = (len(tags) if "tags" in name else frame.size) / 1e6
        ours, theirs = (best_seconds(partial(read, path), tries=2) for read in (read_through, read_in_pandas))
        print(f"| {name} | {millions / ours:.1f} | {millions / theirs:.1f} |")


if __name__ == "__main__":
    measure_bodies()
    with tempfile.TemporaryDirectory() as scratch:
        measure_files(Path(scratch))
