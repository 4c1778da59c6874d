"""JSON Lines, or one JSON array of objects, as chunks."""

import json
from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat
from typing import Any, TextIO

import numpy as np

from eigenstream.errors import LimitError
from eigenstream.formats.body import parse_json
from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.source import Cells, Chunk, Source, TableError, chunk_rows, fold
from eigenstream.formats.messages import show
from eigenstream.limits import MAX_BODY_BYTES, MAX_FEATURES

_Objects = Iterator[tuple[int, Any]]
_NUMBERS = {float, int, bool, type(None)}


def open_objects(open_text: Callable[[], TextIO], options: FileOptions, *, array: bool) -> Source:
    def chunks() -> Iterator[Chunk]:
        with open_text() as text:
            objects = _from_array(text) if array else _from_lines(text)
            for first in objects:
                width = len(first[1]) if isinstance(first[1], dict) else 1
                yield _chunk([first, *islice(objects, chunk_rows(width))], options)

    return Source(chunks, counts_in="object" if array else "line")


def is_remark(line: str) -> bool:
    return line.startswith(("//", "#", "```"))


def _from_lines(text: TextIO) -> _Objects:
    for line, content in enumerate(text, 1):
        if content.strip() and not is_remark(content):
            yield line, _parse(content, line)


def _from_array(text: TextIO) -> _Objects:
    content = text.read(MAX_BODY_BYTES + 1)
    if len(content) > MAX_BODY_BYTES:
        raise LimitError(
            f"A JSON array is read whole, so the limit is {MAX_BODY_BYTES >> 20} MiB. Save it as JSON Lines."
        )
    return enumerate(_parse(content, None), 1)


def _parse(content: str, line: int | None) -> Any:
    try:
        return parse_json(content.encode())
    except (ValueError, RecursionError) as error:
        reason = f" ({error})" if isinstance(error, json.JSONDecodeError) and not line else ""
        remedy = "Save one whole object on each line, or one array of objects."
        raise TableError(f"this is not valid JSON{reason}", remedy, line) from error


def _chunk(numbered: list[tuple[int, Any]], options: FileOptions) -> Chunk:
    lines, objects = zip(*numbered, strict=True)
    for line, value in numbered:
        if not isinstance(value, dict):
            raise TableError(f"expected an object of readings, got {show(value)}", "Mend or remove it.", line)
    naming = {fold(name) for name in (options.stream_column, options.tag_column) if name}
    columns: dict[str, Cells] = {}
    for name, values in _columns(objects, ""):
        if name in columns:
            raise TableError(f"two keys are both named {show(name)}", "Rename one.", lines[0])
        if len(columns) > MAX_FEATURES:
            raise LimitError(f"The objects have more than {MAX_FEATURES:,} different keys. Split the file.")
        columns[name] = _cells(values, as_text=fold(name) in naming)
    return Chunk(columns, lines)


def _columns(objects: Any, prefix: str) -> Iterator[tuple[str, list[Any]]]:
    """The readings of a nested object get names like "disk.free"."""
    for key in dict.fromkeys(chain.from_iterable(objects)):
        values = list(map(dict.get, objects, repeat(key)))
        if set(map(type, values)) - {type(None)} == {dict} and prefix.count(".") < 20:
            yield from _columns([value or {} for value in values], f"{prefix}{key}.")
        else:
            yield prefix + key, values


def _cells(values: list[Any], as_text: bool) -> Cells:
    if not as_text and set(map(type, values)) <= _NUMBERS:
        try:
            return np.array(values, np.float64)
        except OverflowError:
            pass
    return [_text(value) for value in values]


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return show(value)
    return "" if value is None else str(value)
