"""What every file format is read into: chunks of named columns, whose meaning is not yet known."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field

import numpy as np

from eigenstream.errors import InputError
from eigenstream.formats.messages import show

Cells = Sequence[str] | np.ndarray
"""Text, or an array of floats, or of datetime64 without a time zone."""

_CHUNK_CELLS = 25_000


@dataclass(frozen=True)
class Chunk:
    columns: dict[str, Cells]
    lines: Sequence[int]

    def head(self, rows: int) -> Chunk:
        return Chunk({name: copy(cells[:rows]) for name, cells in self.columns.items()}, self.lines[:rows])


@dataclass
class Source:
    """`chunks` starts again from the top each time that it is called."""

    chunks: Callable[[], Iterator[Chunk]]
    counts_in: str = "line"
    unnamed: frozenset[str] = frozenset()  # columns whose names were made up
    point_is_decimal: bool = True  # whether "1.234" needs no further evidence
    notes: list[str] = field(default_factory=list)


class TableError(InputError):
    """A fault in a table. The remedy is kept apart, because it names options that a request does not have."""

    def __init__(self, problem: str, remedy: str, line: int | None = None, column: str | None = None) -> None:
        super().__init__(f"{problem}. {remedy}")
        self.problem, self.remedy, self.line, self.column = problem, remedy, line, column

    def in_file(self, name: str, counts_in: str = "line") -> InputError:
        place = name + (f", {counts_in} {self.line}" if self.line else "")
        place += f", column {show(self.column)}" if self.column else ""
        return InputError(f"{place}: {self}")


def chunk_rows(width: int) -> int:
    """Few enough rows to stay in the cache, and enough to spread the cost of handling each column."""
    return max(200, _CHUNK_CELLS // max(width, 5))


def fold(name: str) -> str:
    return name.strip().casefold() if name.isascii() else tidy_name(name).casefold()


def tidy_name(name: str) -> str:
    """Names that look the same become the same, however their spaces and accents are encoded."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def find(names: Iterable[str], wanted: str | None) -> str | None:
    """The name that is `wanted`, or else one that differs from it only in letter case."""
    if wanted is None:
        return None
    matches = [name for name in names if fold(name) == fold(wanted)]
    return wanted if wanted in matches else next(iter(matches), None)


def listed(names: Iterable[str], limit: int = 12) -> str:
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(show, names[:limit])) + more
