"""From lines of text to cells, keeping count of the lines."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from eigenstream.formats.files.source import TableError

_LINE_END = re.compile(r"\r\n?|\n")


class Record(NamedTuple):
    line: int  # on which it ends
    cells: list[str]


def split(lines: Iterable[str], separator: str, size: int) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    """Up to `size` rows at a time, with the line on which each ends."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        done = reader.line_num
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, size))
        except csv.Error as error:
            line = done + sum(map(_count_lines, rows)) + 1
            raise TableError(f"this is not valid CSV ({error})", "Check its quotes.", line) from error
        if not rows:
            return
        if reader.line_num - done == len(rows):
            yield range(done + 1, reader.line_num + 1), rows
        else:
            yield list(accumulate(map(_count_lines, rows), initial=done))[1:], rows


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith(("# ", "##", "```")) or cells[0] == "#"


def _count_lines(cells: list[str]) -> int:
    return 1 + len(_LINE_END.findall(",".join(cells)))
