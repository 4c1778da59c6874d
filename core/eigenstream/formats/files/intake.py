"""Converts files' cells, once, and hands the readings to a staging area."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import LimitError
from eigenstream.formats.files.numbers import Readings
from eigenstream.formats.files.options import DateOrder, FileOptions
from eigenstream.formats.files.roles import Roles
from eigenstream.formats.files.source import Cells, Chunk, Source, TableError, fold, tidy_name
from eigenstream.formats.files.staging import Staging
from eigenstream.formats.files.tally import Tally
from eigenstream.formats.files.times import LocalClock
from eigenstream.formats.messages import show

_MAX_NAMES = 1_000_000  # of streams, and of tags: more means that the wrong column was named


class Intake:
    def __init__(
        self, staging: Staging, options: FileOptions, order: DateOrder, progress: Callable[[int], object]
    ) -> None:
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self.excluded: set[str] = set()
        self.has_local_times = False
        self._staging, self._options, self._order = staging, options, order
        self._progress = progress
        self._exclude = set(map(fold, options.exclude))

    def add_file(self, name: str, source: Source, roles: Roles) -> None:
        self._staging.start_file(name, source.counts_in)
        self._place = name, source.counts_in
        self._clock = LocalClock(self._options.time_zone) if self._options.time_zone else None
        for chunk in source.chunks():
            self._add_chunk(chunk, roles)
            self._progress(len(chunk.lines))

    def _add_chunk(self, chunk: Chunk, roles: Roles) -> None:
        staging, count = self._staging, len(chunk.lines)
        streams, stream_codes = (
            _encode(chunk, roles.stream) if roles.stream else ([None], np.zeros(count, int))
        )
        stream_numbers = np.array([staging.stream_number(stream) for stream in streams])[stream_codes]
        self.excluded.update(name for name in chunk.columns if fold(name) in self._exclude)
        if roles.tag and roles.value:
            tags, codes = _encode(chunk, roles.tag)
            values = self._read_tags(chunk, roles, tags, codes)[:, np.newaxis]
            layouts = np.array([staging.layout_number((tag,)) for tag in tags])[codes]
        else:
            taken = roles.taken | self.excluded
            names = tuple(name for name in chunk.columns if name not in taken)
            values = np.empty((count, len(names)), order="F")
            for column, name in enumerate(names):
                values[:, column] = self._read_column(chunk, roles, name)
            layouts = np.full(count, staging.layout_number(names))
        if max(len(self.tallies), len(staging.streams)) > _MAX_NAMES:
            raise LimitError(f"There are more than {_MAX_NAMES:,} streams or tags. Check the columns' roles.")
        series = stream_numbers * _MAX_NAMES + (layouts if roles.tag else 0)
        staging.add(stream_numbers, self._read_times(chunk, roles, series), layouts, chunk.lines, values)

    def _read_column(self, chunk: Chunk, roles: Roles, name: str) -> Floats:
        readings = roles.numbers.read(chunk.columns[name], roles.units.get(name, ""))
        tally = self.tallies[name]
        tally.words += len(readings.words)
        tally.numbers += _count(readings) - len(readings.words)
        self._note_text(name, name, chunk, readings.text)
        return readings.values

    def _read_tags(self, chunk: Chunk, roles: Roles, tags: Sequence[str], codes: np.ndarray) -> Floats:
        assert roles.value
        readings = roles.numbers.read(_cells(chunk, roles.value))
        self.excluded.update(tag for tag in tags if fold(tag) in self._exclude)
        words = np.bincount(codes[readings.words], minlength=len(tags))
        numbers = np.bincount(codes[~np.isnan(readings.values)], minlength=len(tags)) - words
        texts = defaultdict(list)
        for at in readings.text:
            texts[codes[at]].append(at)
        for code, tag in enumerate(tags):
            if tag not in self.excluded:
                self.tallies[tag].numbers += int(numbers[code])
                self.tallies[tag].words += int(words[code])
                self._note_text(tag, roles.value, chunk, texts[code])
        return readings.values

    def _note_text(self, feature: str, column: str, chunk: Chunk, positions: list[int]) -> None:
        if not positions:
            return
        tally, cells = self.tallies[feature], chunk.columns[column]
        texts = [str(cells[at]).strip() for at in positions]
        tally.add_texts(texts)
        if tally.first_error is None:
            remedy = (
                f"If that stands for a missing reading, pass --missing {show(texts[0])}. "
                f"To leave the feature out, pass --exclude {show(feature)}."
            )
            error = TableError(
                f"expected a number, got {show(texts[0])}", remedy, chunk.lines[positions[0]], column
            )
            tally.first_error = error.in_file(*self._place)

    def _read_times(self, chunk: Chunk, roles: Roles, series: np.ndarray) -> Floats | None:
        if roles.time is None:
            return None
        seconds, local = roles.time.read(chunk, roles.numbers, self._order)
        for at in np.flatnonzero(np.isnan(seconds)).tolist():
            remedy = f"Mend or remove the row, or do without times: --exclude {show(roles.time.name)}."
            raise TableError("this row has no time", remedy, chunk.lines[at], roles.time.name)
        if local.any():
            self.has_local_times = True
            if self._clock:
                seconds[local] = self._clock.to_utc(
                    seconds[local], series[local], np.array(chunk.lines)[local]
                )
        return seconds


def _count(readings: Readings) -> int:
    return len(readings.values) - int(np.count_nonzero(np.isnan(readings.values)))


def _cells(chunk: Chunk, column: str) -> Cells:
    return chunk.columns.get(column, [""] * len(chunk.lines))


def _encode(chunk: Chunk, column: str) -> tuple[list[str], np.ndarray]:
    """A column's different names, and which of them each row has."""
    cells = list(_cells(chunk, column))
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    for cell in codes:
        if not str(cell).strip():
            raise TableError(
                "the name is empty", "Mend or remove the row.", chunk.lines[cells.index(cell)], column
            )
    return [tidy_name(str(cell)) for cell in codes], np.fromiter(
        map(codes.__getitem__, cells), int, len(cells)
    )
