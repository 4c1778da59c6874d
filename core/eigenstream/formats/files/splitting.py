"""From lines of text to cells, keeping count of the lines."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from eigenstream.formats.files.source import TableError

_LINE_END = re.compile(r"\r\n?|\n")


class Record(NamedTuple):
    line: int  # on which it ends
    cells: list[str]


class Piece(NamedTuple):
    """Rows, with their cells end to end. A list for each would keep the garbage collector busy."""

    lines: Sequence[int]  # on which each row ends
    widths: list[int]
    cells: list[str]

    def records(self) -> Iterator[Record]:
        return map(Record, self.lines, _rows(self.widths, self.cells), strict=True)


def split(lines: Iterable[str], separator: str, size: int) -> Iterator[Piece]:
    """Up to `size` rows at a time."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        done = reader.line_num
        widths: list[int] = []
        cells: list[str] = []
        try:
            for row in islice(reader, size):
                widths.append(len(row))
                cells += row
        except csv.Error as error:
            line = done + sum(map(_count_lines, _rows(widths, cells))) + 1
            raise TableError(f"this is not valid CSV ({error})", "Check its quotes.", line) from error
        if not widths:
            return
        ends: Sequence[int] = range(done + 1, reader.line_num + 1)
        if len(ends) != len(widths):
            ends = list(accumulate(map(_count_lines, _rows(widths, cells)), initial=done))[1:]
        yield Piece(ends, widths, cells)


def _rows(widths: list[int], cells: list[str]) -> Iterator[list[str]]:
    return (cells[start:end] for start, end in pairwise(accumulate(widths, initial=0)))


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith(("# ", "##", "```")) or cells[0] == "#"


def _count_lines(cells: list[str]) -> int:
    return 1 + len(_LINE_END.findall(",".join(cells)))
