"""Parquet, as chunks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from eigenstream.formats.files.database import connect
from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.source import Cells, Chunk, Source, TableError, fold

_CHUNK_CELLS = 4_000_000
_FIRST_ROWS = 2000  # they are read twice, to find out what the columns are for
_PANDAS_INDEX = "__index_level_0__"
_NUMERIC = ("BOOLEAN", "FLOAT", "DOUBLE", "DECIMAL", "INTEGER", "UINTEGER")


def open_parquet(path: Path, folder: Path, options: FileOptions) -> Source:
    link = folder / "current.parquet"  # DuckDB would take brackets and stars in the real name for a pattern

    def chunks() -> Iterator[Chunk]:
        import duckdb

        link.unlink(missing_ok=True)
        link.symlink_to(path.resolve())
        try:
            yield from _read(link, options)
        except duckdb.Error as error:
            reason = str(error).splitlines()[0].replace(str(link), path.name)
            raise TableError(f"this is not a whole Parquet file ({reason})", "Export it again.") from error

    return Source(chunks, counts_in="row", unnamed=frozenset([_PANDAS_INDEX]))


def _read(path: Path, options: FileOptions) -> Iterator[Chunk]:
    naming = {fold(name) for name in (options.stream_column, options.tag_column) if name}
    with connect(path.parent) as database:
        table = database.read_parquet(str(path), hive_partitioning=False, file_row_number=True)
        *described, _ = table.description
        names = [name for name, *_ in described]
        kinds = ["VARCHAR" if fold(name) in naming else str(kind) for name, kind, *_ in described]
        selection = ", ".join(_select(at + 1, kind) for at, kind in enumerate(kinds))
        size, done = _FIRST_ROWS, 0
        while True:
            rows = table.filter(f"file_row_number >= {done} AND file_row_number < {done + size}")
            arrays = list(rows.project(selection).fetchnumpy().values())
            if not (count := len(arrays[0])):
                return
            columns = dict(zip(names, map(_cells, arrays), strict=True))
            yield Chunk(columns, range(done + 1, done + count + 1))
            if count < size:
                return
            size, done = _CHUNK_CELLS // len(kinds), done + count


def _select(position: int, kind: str) -> str:
    if kind.endswith("]"):
        return f"#{position}::VARCHAR AS c{position}"
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"strftime(make_timestamp(epoch_us(#{position})), '%Y-%m-%dT%H:%M:%S.%fZ') AS c{position}"
    if kind.startswith(("TIMESTAMP", "DATE")):
        return f"#{position}::TIMESTAMP AS c{position}"
    numeric = kind.startswith(_NUMERIC) or kind.endswith("INT")
    return f"#{position}::{'DOUBLE' if numeric else 'VARCHAR'} AS c{position}"


def _cells(array: np.ndarray) -> Cells:
    if array.dtype.kind == "O":
        return [cell or "" for cell in array.tolist()]
    return np.asarray(np.ma.filled(array, np.datetime64("NaT", "us") if array.dtype.kind == "M" else np.nan))
