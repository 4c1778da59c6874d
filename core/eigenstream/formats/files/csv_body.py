"""A request's CSV body. It is read like a file, but nobody sees notes, so nothing may be left out."""

import io

import numpy as np

from eigenstream.batch import Batch, Floats
from eigenstream.errors import InputError
from eigenstream.formats.checks import check_features, check_size
from eigenstream.formats.files.dates import OrderFinder
from eigenstream.formats.files.delimited import open_delimited
from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.roles import Roles, find_roles
from eigenstream.formats.files.source import Chunk, Source, TableError
from eigenstream.formats.files.times import is_time_name, surely_counts_days
from eigenstream.formats.messages import show

_OPTIONS = FileOptions()
_REMEDY = "Send a header, then rows of numbers with a decimal point and times in ISO 8601."


def decode_csv(data: bytes) -> Batch:
    try:
        text = data.decode(_OPTIONS.encoding)
        source = open_delimited(lambda: io.StringIO(text, newline=""), _OPTIONS, strict=True)
        return _read(_held(source))
    except UnicodeError as error:
        raise InputError("The body is not UTF-8 text. Convert it, or check Content-Encoding.") from error
    except TableError as error:
        place = f"Line {error.line}" if error.line else "The CSV body"
        place += f", feature {show(error.column)}" if error.column else ""
        raise InputError(f"{place}: {error.problem}. {_REMEDY}") from error


def _held(source: Source) -> Source:
    """Split the body once, and stop as soon as it is too long."""
    chunks, rows = [], 0
    for chunk in source.chunks():
        chunks.append(chunk)
        check_size(rows := rows + len(chunk.lines), len(chunk.columns) - 1)
    source.chunks = lambda: iter(chunks)
    return source


def _read(source: Source) -> Batch:
    roles, chunks = find_roles(source, _OPTIONS, strict=True), list(source.chunks())
    _check_no_days(roles)
    taken = roles.taken
    names = [name for name in roles.head.columns if name not in taken]
    if len(source.unnamed) < len(roles.head.columns):
        for name in source.unnamed.intersection(names):
            _check_empty(name, chunks)
            names.remove(name)
    features = check_features(names)
    starts = np.cumsum([0, *(len(chunk.lines) for chunk in chunks)]).tolist()
    check_size(starts[-1], len(features))
    values = np.empty((starts[-1], len(features)))
    for start, chunk in zip(starts, chunks, strict=False):
        for column, name in enumerate(features):
            values[start : start + len(chunk.lines), column] = _readings(roles, chunk, name, start)
    return Batch(features, values, _timestamps(roles, chunks))


def _check_no_days(roles: Roles) -> None:
    """They would pass for Unix times in 1970, or for readings."""
    for name in filter(is_time_name, roles.head.columns):
        if surely_counts_days(roles.numbers.read(roles.head.columns[name]).values):
            raise TableError("these times are a spreadsheet's count of days", _REMEDY, column=name)


def _check_empty(name: str, chunks: list[Chunk]) -> None:
    if any("".join(chunk.columns[name]).strip() for chunk in chunks):
        raise InputError(f"Feature {name[1:]} has an empty name. Give it one, or leave the column out.")


def _readings(roles: Roles, chunk: Chunk, name: str, first_row: int) -> Floats:
    readings = roles.numbers.read(chunk.columns[name])
    for at in readings.text:
        problem = f"expected a number or an empty cell, got {show(chunk.columns[name][at])}"
        raise InputError(f"{problem} on line {chunk.lines[at]}.", row=first_row + at, feature=name)
    return readings.values


def _timestamps(roles: Roles, chunks: list[Chunk]) -> Floats | None:
    if roles.time is None:
        return None
    finder = OrderFinder()
    if roles.time.depends_on_order(roles.head):
        roles.time.look_for_order(chunks, finder)
    order = finder.order()
    seconds = np.concatenate([roles.time.read(chunk, roles.numbers, order)[0] for chunk in chunks])
    return None if np.isnan(seconds).all() else seconds
