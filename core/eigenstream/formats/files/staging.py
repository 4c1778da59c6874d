"""Readings on disk, in the order read, until they can be sorted and merged into rows.

A record is one line of a file. Its layout says which features it has: many in a table, one in a list of tags.
"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import EigenstreamError

RECORD = np.dtype(
    [
        ("stream", "i4"),
        ("layout", "i4"),
        ("file", "i4"),
        ("line", "i8"),
        ("position", "i8"),  # among all records
        ("start", "i8"),  # among all values
        ("time", "f8"),
        ("digest", "u8"),  # of the values
    ]
)


class Staging:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.streams: dict[str | None, int] = {}
        self.layouts: dict[tuple[str, ...], int] = {}
        self.files: list[tuple[str, str]] = []
        self.record_count = self._value_count = 0

    def start_file(self, name: str, counts_in: str) -> None:
        self.files.append((name, counts_in))

    def stream_number(self, stream: str | None) -> int:
        return self.streams.setdefault(stream, len(self.streams))

    def layout_number(self, features: tuple[str, ...]) -> int:
        return self.layouts.setdefault(features, len(self.layouts))

    def add(
        self,
        streams: np.ndarray,
        times: Floats | None,
        layouts: np.ndarray,
        lines: Sequence[int],
        values: Floats,
    ) -> None:
        count, width = values.shape
        records = np.empty(count, RECORD)
        records["stream"], records["layout"], records["line"] = streams, layouts, lines
        records["file"] = len(self.files) - 1
        records["position"] = self.record_count + np.arange(count)
        records["start"] = self._value_count + width * np.arange(count)
        records["time"] = records["position"] if times is None else times
        records["digest"] = _digests(values)
        try:
            for name, array in (("records", records), ("values", values)):
                with (self.folder / name).open("ab") as file:
                    file.write(array.tobytes())
        except OSError as error:
            raise no_room(error) from error
        self.record_count += count
        self._value_count += values.size

    def records(self, start: int, count: int) -> np.ndarray:
        return np.fromfile(self.folder / "records", RECORD, count, offset=start * RECORD.itemsize)

    def values(self, positions: np.ndarray) -> Floats:
        # Mapped afresh each time, so that the pages already read do not count as this process's memory.
        return np.asarray(np.memmap(self.folder / "values", np.float64, "r")[positions])

    def discard(self) -> None:
        for name in ("records", "values"):
            (self.folder / name).unlink()

    def place(self, file: int, line: int) -> str:
        name, counts_in = self.files[file]
        return f"{name}, {counts_in} {line}"


def no_room(error: OSError) -> EigenstreamError:
    remedy = "Free some space there, or point TMPDIR at a larger disk."
    return EigenstreamError(f"Cannot keep the rows in {gettempdir()} ({error.strerror or error}). {remedy}")


def _digests(values: Floats) -> np.ndarray:
    bits = values.view(np.uint64)
    weights = np.random.default_rng(0).integers(2**64, size=values.shape[1], dtype=np.uint64) | np.uint64(1)
    return np.asarray(((bits ^ (bits >> np.uint64(32))) * weights).sum(axis=1))
