"""What each of a file's columns is for."""

from dataclasses import dataclass

import numpy as np

from eigenstream.formats.files.numbers import MISSING, NumberReader, find_decimal, is_reading, unit_of
from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.source import Cells, Chunk, Source, TableError, find, fold, listed
from eigenstream.formats.files.times import TimeColumn, find_time_column, looks_like_unix_time
from eigenstream.formats.messages import show

_TAG_NAMES = (
    "tag",
    "tagname",
    "tag name",
    "tag_name",
    "_field",
    "metric",
    "sensor",
    "signal",
    "variable",
    "name",
)
_VALUE_NAMES = ("value", "_value")


@dataclass(frozen=True)
class Roles:
    numbers: NumberReader
    time: TimeColumn | None
    stream: str | None
    tag: str | None
    value: str | None
    row_numbers: str | None
    units: dict[str, str]
    head: Chunk  # the first few rows

    @property
    def taken(self) -> set[str | None]:
        """The columns that are not features."""
        times = [self.time.name, self.time.clock] if self.time else []
        return {self.stream, self.tag, self.value, self.row_numbers, *times}


def find_roles(source: Source, options: FileOptions, *, strict: bool = False) -> Roles:
    """Judges by the first chunk. With `strict`, only what holds for any batch of the table's rows is used."""
    first = next(source.chunks(), None)
    if first is None:
        raise TableError("there are no rows below the header", "Check that the export finished.")
    excluded = set(map(fold, options.exclude))
    stream = _require(first, options.stream_column, "--stream-column")
    columns = {name: cells for name, cells in first.columns.items() if fold(name) not in excluded}
    tag, value = (None, None) if strict else _find_tags(first, [*columns.keys() - {stream}], options)
    columns = {name: cells for name, cells in columns.items() if name not in (stream, tag)}
    ignored = first.columns.keys() - columns.keys()
    has_text_numbers = any(map(_may_be_numbers, columns.values()))
    decimal = options.decimal or find_decimal(
        source.chunks() if has_text_numbers else (), ignored, source.point_is_decimal
    )
    numbers = NumberReader(decimal, options.missing)
    named = _require(first, options.time_column, "--time-column")
    columns.pop(value or "", None)
    leading = next(iter(columns), None)
    unnamed = numbers.read(columns[leading]).values if leading in source.unnamed and not strict else None
    if unnamed is not None and not named and looks_like_unix_time(unnamed):
        named = leading
    time = find_time_column({**first.columns} if named else columns, named, numbers, options, strict)
    index = next((name for name in source.unnamed & columns.keys() if name.startswith("__")), None)
    if unnamed is not None and len(source.unnamed) < len(first.columns) and _counts_rows(unnamed):
        index = leading
    units = {} if strict else {name: unit for name, cells in columns.items() if (unit := _shared_unit(cells))}
    if tag and not time:
        raise TableError("tags and values cannot be joined into rows without a time", "Pass --time-column.")
    row_numbers = None if time and time.name == index else index
    return Roles(numbers, time, stream, tag, value, row_numbers, units, first.head(20))


def _require(chunk: Chunk, wanted: str | None, option: str) -> str | None:
    name = find(chunk.columns, wanted)
    if wanted and name is None:
        raise TableError(
            f"there is no column {show(wanted)}", f"Give {option} one of {listed(chunk.columns)}."
        )
    return name


def _find_tags(chunk: Chunk, names: list[str], options: FileOptions) -> tuple[str | None, str | None]:
    """Historians export one reading on each line: a time, a tag that names the feature, and a value."""
    tag = _require(chunk, options.tag_column, "--tag-column")
    value = _require(chunk, options.value_column, "--value-column")
    value = value or next(filter(None, (find(names, name) for name in _VALUE_NAMES)), None)
    if tag and not value:
        raise TableError("it is not clear which column holds the tags' values", "Pass --value-column.")
    usual = filter(None, (find(names, name) for name in _TAG_NAMES))
    if not tag and value and (options.value_column or _only_readings(chunk, names, value)):
        tag = next((name for name in usual if _is_text(chunk.columns[name])), None)
    if options.value_column and not tag:
        raise TableError("it is not clear which column names the values", "Pass --tag-column.")
    return (tag, value) if tag else (None, None)


def _only_readings(chunk: Chunk, names: list[str], value: str) -> bool:
    """Beside the value, such a table has at most a numeric time and a quality code."""
    others = [name for name in names if name != value and not _is_text(chunk.columns[name])]
    return all(
        any(word in fold(name) for word in ("time", "date", "ts", "qual", "status")) for name in others
    )


def _is_text(cells: Cells) -> bool:
    return not isinstance(cells, np.ndarray) and not is_reading(cells[0])


def _may_be_numbers(cells: Cells) -> bool:
    """Whether this is text that a decimal mark may bear on. Typed files seldom have any."""
    if isinstance(cells, np.ndarray):
        return False
    return any(fold(cell) in MISSING or is_reading(cell) or unit_of(cell) for cell in cells)


def _counts_rows(values: np.ndarray) -> bool:
    return bool(np.all(values % 1 == 0) and np.all(np.diff(values) > 0))


def _shared_unit(cells: Cells) -> str:
    if isinstance(cells, np.ndarray):
        return ""
    units = {unit_of(cell) for cell in cells[:20] if fold(cell) not in MISSING}
    return units.pop() if len(units) == 1 else ""
