"""Where the table is in a text file: its separator, its header and its first row."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from eigenstream.formats.files.dates import is_clock, is_date
from eigenstream.formats.files.numbers import MISSING, is_reading, unit_of
from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.source import TableError, fold, tidy_name
from eigenstream.formats.files.splitting import Record, is_comment, split
from eigenstream.formats.files.times import is_time_name

_UNIT = re.compile(
    r"\[.*\]|\(.*\)|.*[%°µ].*|\w{1,4}/\w{1,4}|deg ?[cf]?|[mk]?(?:[gmsvawh]|pa|hz|bar|wh)|[cfk-]|"
    r"rpm|psi|ppm|sec|min|utc|ts|rn|avg|smp|tot|max|(?:yyyy|dd|hh)\W.*|"
)
_SAY_WHERE = "Give the header's line with --header-line, or 0 if there is none."


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    width: int
    lines_before: int  # the first row
    above: list[int]  # lines of titles and the like
    units: list[int]


def find_layout(head: list[str], options: FileOptions) -> Layout:
    """Judges by the file's first lines. A header is what does not look like the rows further down."""
    separator = _find_separator(head, options)
    records = _sample(head, separator)
    rows = [record.cells for record in records if not is_comment(record.cells)]
    if not rows:
        list(split(head, separator, len(head)))  # a broken quote is the better explanation
        raise TableError("there are no rows", "Check that the export finished.")
    width = _usual_width(rows[len(rows) // 2 :])
    typical = [cells for cells in rows[len(rows) // 2 :] if len(cells) == width][-5:]
    shapes = _value_shapes(typical)
    first_row = next((at for at, (_, cells) in enumerate(records) if _is_row(cells, shapes)), len(records))
    header = _choose_header(records, first_row, shapes, options.header_line)
    if header is None:
        start = 0 if options.header_line == 0 else _headerless_start(records, first_row, shapes, width)
        before = records[start - 1].line if start else 0
        return Layout(separator, None, width, before, [line for line, _ in records[:start]], [])
    units = [line for line, cells in records[header + 1 : first_row] if shapes and _is_units(cells)]
    names = _names(records[header].cells)
    above = [line for line, _ in records[:header]]
    return Layout(separator, names, len(names), records[header].line, above, units)


def _sample(head: list[str], separator: str) -> list[Record]:
    records = []
    with suppress(TableError):  # the head may end within quotes
        for [line], _, cells in split(head, separator, 1):
            if "".join(cells).strip():
                records.append(Record(line, cells))
    return records


def _find_separator(head: list[str], options: FileOptions) -> str:
    text = "".join(head)
    if declared := re.match(r'"?sep=([^"\r\n])', text):
        return declared[1]
    lines = [line for line in head if line.strip() and not line.startswith(("#", "`"))]
    for separator in "\t;|":
        if separator in text and _splits_evenly(lines, separator):
            return separator
    words = lines[-1].split() if lines else []
    if len(words) > 1 and not any(word[-1] in ",;" for word in words) and _splits_evenly(lines, " "):
        readings = sum(map(is_reading, words))
        if readings == len(words) or (readings and "," not in lines[-1]):
            return " "
    one_column = options.decimal == "," and '"' not in text
    return ";" if one_column else ","


def _splits_evenly(lines: list[str], separator: str) -> bool:
    rows = [record.cells for record in _sample(lines, separator)]
    lower = rows[len(rows) // 2 :]
    return 2 * len(rows) > len(lines) and 2 * sum(len(cells) > 1 for cells in lower) > len(lower)


def _usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _shape(cell: str) -> str:
    return "text" if len(cell) > 400 else _shape_of_short(cell)


@lru_cache(maxsize=4096)  # a sender's header comes again with every request
def _shape_of_short(cell: str) -> str:
    if fold(cell) in MISSING:
        return ""
    if is_reading(cell):
        return "reading"
    return "date" if is_date(cell) or is_clock(cell) else f"in {unit}" if (unit := unit_of(cell)) else "text"


def _value_shapes(rows: list[list[str]]) -> dict[int, str]:
    """The columns that hold something other than text, and what that is."""
    shapes = {}
    for column, cells in enumerate(zip(*rows, strict=True)):
        shape = next((shape for shape in map(_shape, reversed(cells)) if shape not in ("", "text")), None)
        if shape:
            shapes[column] = shape
    return shapes


def _fitting(cells: list[str], shapes: dict[int, str]) -> set[int]:
    return {at for at, shape in shapes.items() if at < len(cells) and _shape(cells[at]) == shape}


def _is_row(cells: list[str], shapes: dict[int, str]) -> bool:
    fitting = _fitting(cells, shapes)
    dated = all(at in fitting for at, shape in shapes.items() if shape == "date")
    return dated and 2 * len(fitting) > len(shapes) and not any(map(is_time_name, cells[:2]))


def _is_units(cells: list[str]) -> bool:
    words = list(map(fold, cells))
    units = sum(bool(_UNIT.fullmatch(word)) for word in words)
    plain = not any(is_reading(word) or is_date(word) for word in words)
    return plain and 2 * units > len(words) and (len(words) > 1 and not set(words) <= MISSING - {"-"})


def _choose_header(
    records: list[Record], first_row: int, shapes: dict[int, str], line: int | None
) -> int | None:
    if line is not None:
        header = next((at for at, record in enumerate(records) if record.line == line), None)
        if line and header is None:
            raise TableError(f"line {line} is empty or too far down to be the header", _SAY_WHERE)
        return header
    if not shapes:
        return next(at for at, record in enumerate(records) if not is_comment(record.cells))
    if first_row == 0:
        return 0 if _numbers_the_columns(records) else None
    ranks = {at: _rank(records[at].cells, shapes, at == first_row - 1) for at in range(first_row)}
    best = max(ranks.values())
    if best[0] == 0:
        return None
    tied = [at for at, rank in ranks.items() if rank == best]
    if len(tied) > 1 and records[tied[-1]].line == records[tied[-2]].line + 1:
        lines = f"lines {records[tied[-2]].line} and {records[tied[-1]].line}"
        raise TableError(f"{lines} both look like the header", _SAY_WHERE)
    return tied[-1]


def _rank(cells: list[str], shapes: dict[int, str], last: bool) -> tuple[bool, bool, bool, int]:
    """How much a line above the first row looks like the header."""
    names, columns = _names(cells), max(shapes) + 1
    if is_comment(cells) and not (last and len(names) == columns):
        return False, False, False, 0
    fitting = _fitting(names, shapes)
    words = [name for at, name in enumerate(names) if at not in fitting and fold(name) not in MISSING]
    dated = any(shapes[at] == "date" for at in fitting)
    enough = 2 * len(words) >= len(shapes) or any(map(is_time_name, words))
    possible = bool(words) and enough and not dated and len(names) >= min(2, columns)
    named = 2 * len(words) > len(shapes) and not _is_units(names)
    return possible, named, any(map(is_time_name, words)), len(set(words))


def _numbers_the_columns(records: list[Record]) -> bool:
    """pandas writes 0,1,2 above columns that have no names, and always writes floats with a point."""
    first = records[0].cells[records[0].cells[0] == "" :]
    counts = len(first) > 1 and first == [str(number) for number in range(len(first))]
    return counts and len(records) > 1 and all("." in cell for cell in records[1].cells[-len(first) :])


def _headerless_start(records: list[Record], first_row: int, shapes: dict[int, str], width: int) -> int:
    def holds_readings(cells: list[str]) -> bool:
        return len(cells) == width and bool(_fitting(cells, shapes) or set(map(fold, cells)) <= MISSING)

    start = next((at for at in range(first_row) if holds_readings(records[at].cells)), first_row)
    if 0 < start < len(records):
        line, cells = records[start - 1]
        if line + 1 == records[start].line and not is_comment(cells) and not cells[0].startswith("sep="):
            problem = f"this line is neither a row nor a header for the {width} columns below it"
            remedy = _SAY_WHERE + " For one column with decimal commas, pass --decimal ," * (width == 2)
            raise TableError(problem, remedy, line)
    return start


def _names(cells: list[str]) -> list[str]:
    names = list(map(tidy_name, cells))
    if names[0] == "#" and len(names) > 1:  # NumPy writes its header as a comment
        return names[1:]
    return [names[0].removeprefix("# "), *names[1:]]
