"""CSV, TSV and their relatives, as chunks of text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from eigenstream.errors import LimitError
from eigenstream.formats.files.layout import Layout, find_layout
from eigenstream.formats.files.numbers import MISSING
from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.source import Chunk, Source, TableError, chunk_rows, fold, tidy_name
from eigenstream.formats.files.splitting import Piece, Record, is_comment, split
from eigenstream.formats.frames import default_features
from eigenstream.formats.messages import show
from eigenstream.limits import MAX_FEATURES

_HEAD_LINES, _HEAD_CHARACTERS, _MAX_LINE = 200, 2**18, 2**23
_MAX_COLUMNS = MAX_FEATURES + 100  # leaves room for the time, and for text
_SUMMARIES = {"total", "totals", "grand total", "sum", "average", "mean", "min", "max", "minimum", "maximum"}


def open_delimited(open_text: Callable[[], TextIO], options: FileOptions, *, strict: bool = False) -> Source:
    """With `strict`, rows of units and totals are errors, and not skipped."""
    with open_text() as text:
        layout = find_layout(_head(text), options)
    return _Table(open_text, layout, strict).source


def _head(text: TextIO) -> list[str]:
    head: list[str] = []
    size = 0
    while len(head) < _HEAD_LINES and (size < _HEAD_CHARACTERS or len(head) < 10):
        if not (line := text.readline(_MAX_LINE)):
            break
        if "\0" in line and not head:  # UTF-16, or no text at all
            raise UnicodeError
        if len(line) == _MAX_LINE or max(map(line.count, ",;\t|")) > 2 * _MAX_COLUMNS:
            raise _too_wide()
        head.append(line)
        size += len(line)
    return head


def _too_wide() -> LimitError:
    return LimitError(f"The table has more than {MAX_FEATURES:,} columns. Split it between several streams.")


class _Table:
    def __init__(self, open_text: Callable[[], TextIO], layout: Layout, strict: bool) -> None:
        if layout.width > _MAX_COLUMNS:
            raise _too_wide()
        self._open_text, self._layout, self._strict = open_text, layout, strict
        given = layout.header or [""] * layout.width
        self._names = [name or made for name, made in zip(given, default_features(len(given)), strict=True)]
        [(commonest, count)] = Counter(self._names).most_common(1)
        if count > 1:
            problem = f"{count} columns are named {show(commonest)}"
            raise TableError(problem, "Give each its own name.", layout.lines_before)
        # A separator at the end of the header makes a column that rows need not have.
        self._least_width = max((at + 1 for at, name in enumerate(given) if name), default=len(given))
        unnamed = frozenset(self._names) - frozenset(given)
        self.source = Source(self._chunks, unnamed=unnamed, point_is_decimal=layout.separator != ";")
        self._describe()

    def _describe(self) -> None:
        layout, notes = self._layout, self.source.notes
        if layout.above:
            notes.append(f"Skipped what stands above the table, up to line {layout.above[-1]}.")
        if layout.header is None:
            notes.append("There is no header, so the columns are named x0, x1 and so on.")
        notes.extend(f"Skipped the units on line {line}." for line in layout.units)

    def _chunks(self) -> Iterator[Chunk]:
        width = len(self._names)
        summaries: list[Record] = []
        with self._open_text() as text:
            for piece in split(text, self._layout.separator, chunk_rows(width)):
                lines, _, cells = piece
                if summaries or not self._are_plain(piece):
                    lines, cells = [], []
                    for record in self._tidy(piece.records(), summaries):
                        lines.append(record.line)
                        cells += record.cells
                if lines:
                    yield Chunk({name: cells[at::width] for at, name in enumerate(self._names)}, lines)
        self.source.notes.extend(f"Skipped the totals on line {line}." for line, _ in summaries)

    def _are_plain(self, piece: Piece) -> bool:
        """Whether there is nothing to tidy. The first cell gives away any line that is not a row."""
        layout, width = self._layout, len(self._names)
        if piece.lines[0] <= max([layout.lines_before, *layout.units]) or set(piece.widths) != {width}:
            return False
        odd = {first for first in piece.cells[::width] if not "0" <= first < ":"}  # no digit comes first
        header = fold(self._names[0])
        words = (fold(first).strip("\ufeff:") for first in odd)
        is_numbered = self._names[0][0].isdigit()
        return not is_numbered and not any(
            word[:1] in "#`" or word in (header, *_SUMMARIES) for word in words
        )

    def _tidy(self, records: Iterable[Record], summaries: list[Record]) -> Iterator[Record]:
        """Lines like "Total" wait in `summaries`, since they are rows after all unless they come last."""
        for record in records:
            if record.line <= self._layout.lines_before or self._is_filler(record):
                continue
            summaries.append(record)
            if not self._is_summary(record.cells):
                yield from map(self._fit, summaries)
                summaries.clear()

    def _is_filler(self, record: Record) -> bool:
        """Empty lines, comments, and the header again where files were joined."""
        line, cells = record
        if not any(map(str.strip, cells)):
            return True
        if line in self._layout.units:
            if self._strict and set(map(fold, cells)) <= MISSING:  # other units fail as text
                raise TableError("this may be a row of units or of missing readings", "Remove it.", line)
            return not self._strict
        if cells[0].startswith(("#", "`")) and is_comment(cells) and not self._strict:
            return len(cells) != len(self._names) or not "".join(cells[1:]).strip()
        header = self._layout.header
        if header is None or tidy_name(cells[0].lstrip("\ufeff")) != header[0]:
            return False
        return list(map(tidy_name, cells[1:])) == header[1:]

    def _is_summary(self, cells: list[str]) -> bool:
        return not self._strict and fold(cells[0]).removesuffix(":") in _SUMMARIES

    def _fit(self, record: Record) -> Record:
        line, cells = record
        if len(cells) == (width := len(self._names)):
            return record
        if len(cells) < self._least_width or "".join(cells[width:]).strip():
            remedy = "Mend or remove the line. A cell that holds the separator needs quotes."
            raise TableError(f"expected {width} cells, got {len(cells)}", remedy, line)
        return Record(line, cells[:width] + [""] * (width - len(cells)))
