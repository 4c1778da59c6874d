"""Which column holds the time, and its Unix seconds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.formats.files.dates import (
    OrderFinder,
    depends_on_order,
    has_clock,
    is_clock,
    is_date,
    parse_moment,
    parse_standard,
)
from eigenstream.formats.files.numbers import MISSING, NumberReader, is_reading
from eigenstream.formats.files.options import DateOrder, FileOptions
from eigenstream.formats.files.source import Cells, Chunk, TableError, fold
from eigenstream.formats.messages import show
from eigenstream.formats.timestamps import TIMESTAMP, from_datetime64, to_seconds

_TIME_NAME = re.compile(
    r"[_@]?(?:(?:unix|epoch|utc|local)[ _]?)?(?:date[ _/]?time|time[ _]?stamp|time|date|ts|epoch|datum|zeit)"
    r"(?:[ _]?[(\[]?(?:utc|local|unix|[mun]?s|sec)[)\]]?)?"
)
_SPREADSHEET_EPOCH = 25569  # 1970, in days since the end of 1899
_DIGIT_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(fold(name)))


@dataclass(frozen=True)
class TimeColumn:
    name: str
    kind: Literal["date", "unix", "spreadsheet"]
    clock: str | None = None  # a second column, with the time of day
    format: str | None = None

    def texts(self, chunk: Chunk) -> Sequence[str]:
        dates = _as_text(chunk.columns.get(self.name, [""] * len(chunk.lines)))
        if self.clock is None:
            return dates
        clocks = chunk.columns.get(self.clock, [""] * len(dates))
        pairs = zip(dates, clocks, strict=True)
        return [f"{date.strip()} {clock.strip()}" if clock.strip() else "" for date, clock in pairs]

    def depends_on_order(self, head: Chunk) -> bool:
        return self.kind == "date" and not self.format and any(map(depends_on_order, self.texts(head)))

    def look_for_order(self, chunks: Iterable[Chunk], finder: OrderFinder) -> None:
        for chunk in chunks:
            finder.look_at(zip(chunk.lines, self.texts(chunk), strict=True), self.name)
            if finder.settled:
                return

    def read(self, chunk: Chunk, numbers: NumberReader, order: DateOrder) -> tuple[Floats, np.ndarray]:
        """Seconds since 1970 with NaN for none, and which of them are on a local clock."""
        cells = chunk.columns.get(self.name, [""] * len(chunk.lines))
        if self.kind != "date":
            return self._read_numbers(cells, chunk, numbers), np.full(len(cells), self.kind != "unix")
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M" and not self.clock:
            return from_datetime64(cells), np.full(len(cells), True)
        texts = self.texts(chunk)
        if not self.format and (standard := parse_standard(texts)) and standard[0].max() < 1e11:
            return standard[0], np.full(len(texts), not standard[1])
        moments = {text: parse_moment(text.strip(), order, self.format) for text in dict.fromkeys(texts)}
        for text in [text for text, moment in moments.items() if moment is None or moment[0] >= 1e11]:
            if fold(text) not in MISSING:
                raise self._unreadable(text, chunk.lines[texts.index(text)])
            moments[text] = np.nan, True
        seconds, in_utc = np.array([moments[text] for text in texts], np.float64).T
        return seconds, in_utc == 0

    def _read_numbers(self, cells: Cells, chunk: Chunk, numbers: NumberReader) -> Floats:
        readings = numbers.read(cells)
        too_large = np.abs(readings.values) >= (1e20 if self.kind == "unix" else 1e6)
        for at in [*readings.text, *readings.words, *np.flatnonzero(too_large)]:
            raise self._unreadable(str(cells[at]), chunk.lines[at])
        if self.kind == "unix":
            return to_seconds(readings.values)
        return np.round((readings.values - _SPREADSHEET_EPOCH) * 86400, 3)

    def _unreadable(self, text: str, line: int) -> TableError:
        remedy = 'Mend it, or describe the spelling with --time-format, such as "%d.%m.%Y %H:%M".'
        return TableError(f"expected a time, got {show(text)}", remedy, line, self.name)


def find_time_column(
    columns: dict[str, Cells], named: str | None, numbers: NumberReader, options: FileOptions, strict: bool
) -> TimeColumn | None:
    """Prefers a column of dates, then one that is named like a time and counts like one.

    With `strict`, the choice does not depend on how the readings happen to run within these rows.
    """
    samples = {name: _sample(cells) for name, cells in columns.items()}
    by_name = sorted(filter(is_time_name, columns), key=lambda name: fold(name) != TIMESTAMP)
    clocks = [name for name, sample in samples.items() if sample and all(map(is_clock, sample))]
    dated = (name for name in [*by_name, *columns] if any(map(_is_date, samples[name])))
    timed = (name for name in by_name if _may_be_time(name, columns[name], numbers, strict))
    exact = TIMESTAMP if TIMESTAMP in columns and TIMESTAMP not in clocks else None
    name = named or exact or next(dated, None) or next(timed, None)
    if name is None:
        return None
    sample = samples[name]
    time_format = options.time_format or _digit_format(sample)
    if not time_format and sample and all(map(is_reading, sample)):
        days = _counts_days(name, numbers.read(columns[name]).values) and not strict
        return TimeColumn(name, "spreadsheet" if days else "unix")
    apart = clocks and name not in clocks and not any(map(has_clock, sample))
    clock = clocks[0] if apart and (not time_format or time_format == _DIGIT_FORMATS[8]) else None
    return TimeColumn(
        name, "date", clock, f"{time_format} %H:%M:%S" if clock and time_format else time_format
    )


def looks_like_unix_time(values: Floats) -> bool:
    """Whether a column without a name runs through the years 2001 to 2039 in steps of at most a day."""
    if len(values) < 3 or not np.all(np.abs(values) < 1e20):
        return False
    seconds = to_seconds(values)
    steps = np.diff(seconds)
    return bool(1e9 < seconds[0] < 2.2e9 and steps.min() > 0 and np.median(steps) <= 86400)


def _is_date(text: str) -> bool:
    return not is_reading(text) and is_date(text)


def _as_text(cells: Cells) -> Sequence[str]:
    if not isinstance(cells, np.ndarray):
        return cells
    if cells.dtype.kind == "M":
        return [text.removesuffix("T00:00:00.000000") for text in cells.astype("datetime64[us]").astype(str)]
    return [f"{value:.17g}" for value in cells]


def _sample(cells: Cells) -> list[str]:
    texts = _as_text(cells[:3]) if isinstance(cells, np.ndarray) else cells
    return list(islice((text.strip() for text in texts if fold(text) not in MISSING), 3))


def _may_be_time(name: str, cells: Cells, numbers: NumberReader, strict: bool) -> bool:
    """A column named "time" may also be a reading, such as how long a request took."""
    sample = _sample(cells)
    if not any(map(is_reading, sample)):
        return bool(sample) and not all(map(is_clock, sample))
    values = numbers.read(cells).values
    values = values[~np.isnan(values)]
    if not len(values) or values.min() >= 1e8 or _digit_format(sample):
        return True
    running = len(values) > 2 and values[-1] > values[0] and np.diff(values).min() >= 0
    return not strict and bool(running or ("dat" in fold(name) and _counts_days(name, values)))


def _digit_format(sample: list[str]) -> str | None:
    """20240131235900 is a date. As a Unix time it would lie centuries ahead."""
    if sample and all(re.fullmatch(r"(19|20)\d\d(0[1-9]|1[012])[0-3]\d+", text) for text in sample):
        return _DIGIT_FORMATS.get(len(sample[0]))
    return None


def _counts_days(name: str, values: Floats) -> bool:
    """A spreadsheet saves a date that has lost its format as a number of days, here from 1982 to 2064."""
    return _could_be_days(values) and bool(re.search("dat|stamp", fold(name)) or _times_of_day(values))


def surely_counts_days(values: Floats) -> bool:
    """By many values, so that seconds or readings do not look like days by chance, nor at 16 or 128 Hz."""
    return _could_be_days(values) and _times_of_day(values[values * 128 % 1 != 0]) >= 10


def _could_be_days(values: Floats) -> bool:
    return bool(np.all((values > 30_000) & (values < 60_000) | np.isnan(values)))


def _times_of_day(values: Floats) -> int:
    """How many different values end as .6041667 (14:30) does, or 0 if any is no whole second of a day."""
    seconds, thousandths = values * 86400, np.unique(values) * 1000
    if np.any(np.abs(seconds - seconds.round()) > 0.1):
        return 0
    return int(np.count_nonzero(np.abs(thousandths - thousandths.round()) > 1e-4))


class LocalClock:
    """Turns one file's local times into UTC. An hour that comes twice is told apart by the order of rows."""

    def __init__(self, zone: str) -> None:
        try:
            self._zone = ZoneInfo(zone)
        except (KeyError, ValueError, OSError) as error:
            raise InputError(
                f"There is no time zone {show(zone)}. Use a name such as Europe/Berlin."
            ) from error
        self._direction = 0
        self._latest: dict[tuple[int, float], tuple[float, bool]] = {}

    def to_utc(self, local: Floats, series: np.ndarray, lines: np.ndarray) -> Floats:
        """`series` numbers the stream or tag of each row, since each goes through the hour by itself."""
        self._direction = self._direction or _direction(local, series)
        quarters, inverse = np.unique(local // 900, return_inverse=True)
        first, second = np.array([self._offsets(quarter * 900) for quarter in quarters])[inverse].T
        for at in np.flatnonzero(first < second):
            problem = f"the clocks in {self._zone} skipped this time when they went forward"
            remedy = (
                "If the logger keeps standard time all year, give a fixed zone such as Etc/GMT-1 (UTC+1)."
            )
            raise TableError(problem, remedy, int(lines[at]))
        for at in np.flatnonzero(first > second):
            if self._has_turned(int(series[at]), local[at]) == (self._direction >= 0):
                first[at] = second[at]
        return np.asarray(local - first)

    def _offsets(self, local: float) -> list[float]:
        moment = datetime(1970, 1, 1, tzinfo=self._zone) + timedelta(seconds=local)
        return [(moment.replace(fold=fold).utcoffset() or timedelta()).total_seconds() for fold in (0, 1)]

    def _has_turned(self, series: int, local: float) -> bool:
        key = series, local // 86400
        latest, turned = self._latest.get(key, (np.nan, False))
        step = (local - latest) * np.sign(self._direction or 1)
        turned = turned or step < 0 or (step == 0 and abs(self._direction) >= 3600)
        self._latest[key] = local, bool(turned)
        return bool(turned)


def _direction(local: Floats, series: np.ndarray) -> int:
    """The usual step between a series' rows, in whole seconds. It is negative if the newest row is first."""
    order = np.argsort(series, kind="stable")
    steps = np.diff(local[order])[np.diff(series[order]) == 0]
    steps = steps[steps != 0]
    usual = np.sort(steps)[len(steps) // 2] if len(steps) else 0
    return int(np.sign(usual) * np.ceil(abs(usual)))
