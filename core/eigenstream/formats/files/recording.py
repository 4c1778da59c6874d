"""Checked, ordered rows from files. They wait on disk, so any length fits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from eigenstream.batch import Batch, Floats
from eigenstream.errors import InputError
from eigenstream.formats.files.source import listed
from eigenstream.formats.messages import show
from eigenstream.limits import MAX_CELLS


@dataclass(frozen=True)
class Part:
    """Rows of one stream. `stream` and `labels` are None unless the options name a column for them."""

    stream: str | None
    batch: Batch
    labels: Floats | None


@dataclass(frozen=True)
class _Extent:
    """Where a stream's rows lie in the file. Column 0 is the time."""

    offset: int
    width: int
    features: tuple[str, ...]
    columns: list[int]
    label: int | None


class Recording:
    """Rows can be read any number of times. Closing frees the disk space."""

    def __init__(self, folder: TemporaryDirectory[str], timed: bool, label: str | None) -> None:
        self.timed = timed
        self.streams: dict[str | None, int] = {}  # the number of rows of each
        self.notes: list[str] = []  # what was chosen and left out, in sentences
        self.readings = 0
        self._folder, self._label = folder, label
        self._path = Path(folder.name) / "rows"
        self._extents: dict[str | None, _Extent] = {}

    @property
    def rows(self) -> int:
        return sum(self.streams.values())

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for extent in self._extents.values() for name in extent.features))

    def features_of(self, stream: str | None) -> tuple[str, ...]:
        return self._extents[stream].features

    def parts(self, rows: int = 5000) -> Iterator[Part]:
        """All rows, one stream after the other, each in the order of time."""
        for stream, count in self.streams.items():
            size = min(rows, MAX_CELLS // self._extents[stream].width)
            for start in range(0, count, size):
                yield self.read(stream, start, start + size)

    def batches(self, rows: int = 5000) -> Iterator[Batch]:
        """The rows of a recording that has one stream."""
        if len(self.streams) > 1:
            raise InputError(f"Expected one stream, but the files hold {listed(map(str, self.streams))}.")
        return (part.batch for part in self.parts(rows))

    def read(self, stream: str | None, start: int, stop: int) -> Part:
        extent = self._extents[stream]
        count = max(0, min(stop, self.streams[stream]) - start) * extent.width
        offset = extent.offset + start * extent.width * 8
        table = np.fromfile(self._path, np.float64, count, offset=offset).reshape(-1, extent.width)
        batch = Batch(
            extent.features, table.take(extent.columns, 1), table[:, 0].copy() if self.timed else None
        )
        return Part(stream, batch, None if extent.label is None else table[:, extent.label].copy())

    def add_stream(self, stream: str | None, names: list[str], pages: Iterable[Floats]) -> None:
        """Store a stream's rows. A feature without any reading in this stream is not one of its features."""
        rows, readings = 0, np.zeros(len(names), int)
        with self._path.open("ab") as file:
            offset = file.tell()
            for page in pages:
                file.write(page.data)
                rows += len(page)
                readings += np.count_nonzero(~np.isnan(page[:, 1:]), axis=0)
        used = [at for at, name in enumerate(names) if readings[at] and name != self._label]
        if not used:
            self.notes.append(f"Left out the stream {show(stream)}, which has no readings.")
            return
        features = tuple(names[at] for at in used)
        label = 1 + names.index(self._label) if self._label in names else None
        self._extents[stream] = _Extent(offset, 1 + len(names), features, [1 + at for at in used], label)
        self.streams[stream] = rows
        self.readings += int(readings[used].sum())

    def close(self) -> None:
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
