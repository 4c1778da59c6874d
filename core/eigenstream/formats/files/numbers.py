"""Numbers as people write them: decimal commas, grouped digits, units, and words for on, off and missing."""

import math
import re
import struct
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
import numpy as np

from eigenstream.batch import Floats
from eigenstream.formats.files.source import Cells, Chunk, TableError, fold
from eigenstream.formats.messages import show

MISSING = frozenset(
    ["", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"]
)
_BOOLEANS = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "yes": 1.0, "no": 0.0}


def _spelling(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{grouping} '\u2019]\d{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_PLAIN = {".": str.maketrans("", "", ", '\u2019"), ",": str.maketrans(",", ".", ". '\u2019")}
_NEGATIVE = re.compile(r"\(([\d., ]+)\)|([\d., ]+)-")  # as accountants write it
_UNIT = re.compile(r"(?<=\d) ?((?:[^\W\d_]|[%°])[\w%°/]{0,7})$")
_MARKED = re.compile(r"[.,]\d")
_FLOATS = list[float]


@dataclass(frozen=True)
class Readings:
    """A column's values, with NaN for missing readings and for text."""

    values: Floats
    text: list[int] = field(default_factory=list)  # positions of the cells that are no readings
    words: list[int] = field(default_factory=list)  # positions of true, off and the like


class NumberReader:
    def __init__(self, decimal: str, missing: Iterable[str]) -> None:
        self.decimal = decimal
        self.missing = MISSING | set(map(fold, missing))
        markers = (parse_number(text, decimal) for text in missing)
        self._markers = [marker for marker in markers if marker is not None]

    def read(self, cells: Cells, unit: str = "") -> Readings:
        if not isinstance(cells, np.ndarray):
            readings = self._read_text([cell.strip().removesuffix(unit) for cell in cells] if unit else cells)
        elif cells.dtype.kind == "M":
            readings = Readings(np.full(len(cells), np.nan), np.flatnonzero(~np.isnat(cells)).tolist())
        else:
            readings = Readings(cells)
        values, text = readings.values, readings.text
        if (infinite := np.isinf(values)).any():
            values = np.where(infinite, np.nan, values)
            found = np.flatnonzero(infinite).tolist()
            text = sorted(text + [at for at in found if fold(str(cells[at])) not in self.missing])
        if self._markers:
            values = np.where(np.isin(values, self._markers), np.nan, values)
        return Readings(values, text, readings.words)

    def _read_text(self, cells: Sequence[str]) -> Readings:
        with suppress(msgspec.ValidationError):
            return Readings(self._read_plain(cells))
        known = {cell: self._read_cell(cell) for cell in set(cells)}
        text = {cell for cell, value in known.items() if value is None}
        words = {cell for cell, value in known.items() if value in (0, 1) and fold(cell) in _BOOLEANS}
        values = np.array([known[cell] for cell in cells], np.float64)
        return Readings(values, _positions(cells, text), _positions(cells, words))

    def _read_plain(self, cells: Sequence[str]) -> Floats:
        """Converts a whole column in one call, if it holds only plain numbers and empty cells."""
        if self.decimal == ",":
            pointed = "\0".join(cells).replace(".", "'").replace(",", ".").split("\0")
            cells = pointed if len(pointed) == len(cells) else cells  # else one holds a NUL, and is no number
        numbers = msgspec.convert(
            cells if all(cells) else [cell or "nan" for cell in cells], _FLOATS, strict=False
        )
        return np.frombuffer(struct.pack(f"{len(cells)}d", *numbers))

    def _read_cell(self, cell: str) -> float | None:
        word = fold(cell)
        if word in self.missing:
            return math.nan
        return _BOOLEANS[word] if word in _BOOLEANS else parse_number(word, self.decimal)


def parse_number(text: str, decimal: str) -> float | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if not _SPELLINGS[decimal].fullmatch(text):
        negative = _NEGATIVE.fullmatch(text)
        if not negative or not _SPELLINGS[decimal].fullmatch(text := f"-{negative[1] or negative[2]}"):
            return None
    return float(text.translate(_PLAIN[decimal]))


def is_reading(cell: str) -> bool:
    """Whether a cell is a reading in any spelling."""
    text = fold(cell)
    return text in _BOOLEANS or parse_number(text, ".") is not None or parse_number(text, ",") is not None


def unit_of(cell: str) -> str:
    """The "kW" of "12.5 kW", or nothing."""
    cell = cell.strip()
    unit = _UNIT.search(cell)
    return unit[1] if unit and is_reading(cell[: unit.start()]) else ""


def find_decimal(chunks: Iterable[Chunk], ignored: set[str], point_is_decimal: bool) -> str:
    """Read until a number shows which mark is the decimal one. "1,234" does not show it."""
    doubt = None
    for chunk in chunks:
        votes = {".": 0, ",": 0}
        for name, cells in chunk.columns.items():
            if name in ignored or isinstance(cells, np.ndarray) or not _MARKED.search("".join(cells)):
                continue
            for line, cell in zip(chunk.lines, cells, strict=True):
                text = cell.strip().removesuffix(unit_of(cell)).strip()
                fitting = [mark for mark in votes if parse_number(text, mark) is not None]
                if len(fitting) == 1:
                    votes[fitting[0]] += 1
                    break
                if fitting and ("," in text or ("." in text and not point_is_decimal)):
                    doubt = doubt or _unclear_mark(text, line, name)
            if abs(votes["."] - votes[","]) >= 3:
                break
        if votes["."] != votes[","]:
            return max(votes, key=votes.__getitem__)
        if votes["."]:
            raise TableError("some columns have decimal points and others decimal commas", _SAY_WHICH)
    if doubt:
        raise doubt
    return "."


_SAY_WHICH = "Name the decimal mark with --decimal . or --decimal ,"


def _unclear_mark(text: str, line: int, column: str) -> TableError:
    one, other = (f"{parse_number(text, mark):.15g}" for mark in ".,")
    return TableError(f"{show(text)} could be {one} or {other}", _SAY_WHICH, line, column)


def _positions(cells: Sequence[str], wanted: set[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if cell in wanted] if wanted else []
