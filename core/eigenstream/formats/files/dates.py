"""Dates and times of day in their usual spellings."""

import operator
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import repeat

import msgspec
import numpy as np

from eigenstream.batch import Floats
from eigenstream.formats.files.options import DateOrder
from eigenstream.formats.files.source import TableError
from eigenstream.formats.messages import show

Moment = tuple[float, bool]
"""Seconds since 1970, and whether they count in UTC and not on some local clock."""

_EPOCH = datetime(1970, 1, 1)
_ISO = re.compile(r"\d{4}-\d\d-\d\d|(?:19|20)\d{6}(?:T|$)")
_CLOCK = re.compile(
    r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d)(?:[.,:](\d+))?)?\s*(?:([ap])\.?m\b\.?)?"
    r"\s*(z\b|utc|gmt)?\s*(?:([-+])(\d\d?):?(\d\d)?(?!\d)(?: utc)?)?",
    re.IGNORECASE,
)
_FILLER = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|t|at|st|nd|rd|th|[年月日]", re.IGNORECASE)
_CLEAR_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_ORDERED_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_MAX_LENGTH = 80


def parse_standard(texts: Sequence[str]) -> tuple[Floats, bool] | None:
    """All at once, if all are in RFC 3339 and either all or none have an offset."""
    try:
        moments = msgspec.convert(texts, list[datetime])
        epoch = _EPOCH.replace(tzinfo=moments[0].tzinfo and UTC)
        seconds = map(timedelta.total_seconds, map(operator.sub, moments, repeat(epoch)))
        return np.fromiter(seconds, np.float64, len(texts)), epoch.tzinfo is not None
    except msgspec.ValidationError, TypeError:
        return None


def parse_moment(text: str, order: DateOrder, time_format: str | None = None) -> Moment | None:
    try:
        if time_format:
            return _from_datetime(datetime.strptime(text, time_format))
        if _ISO.match(text):
            with suppress(ValueError):
                return _from_datetime(datetime.fromisoformat(text))
        date, clock = _split(text)
        seconds, in_utc = _read_clock(clock) if clock else (0.0, False)
        return _midnights(date)[order] + seconds, in_utc
    except ValueError, KeyError, re.error:
        return None


def is_date(text: str) -> bool:
    """Whether this is a date, with or without a time. Digits alone are taken for a number."""
    text = text.strip()
    if not 6 <= len(text) <= _MAX_LENGTH or text.isdecimal():
        return False
    return bool(_usual_orders(_split(text)[0]) or (_ISO.match(text) and parse_moment(text, "ymd")))


def is_clock(text: str) -> bool:
    return bool(_CLOCK.fullmatch(text.strip()))


def has_clock(text: str) -> bool:
    return bool(_CLOCK.search(text))


class OrderFinder:
    """Finds out whether 01/02/2024 is in January or February, from the other dates."""

    def __init__(self) -> None:
        self._possible: set[DateOrder] = set(_ORDERED_FORMATS)
        self._doubt: tuple[str, int, str] | None = None

    @property
    def settled(self) -> bool:
        return len(self._possible) == 1

    @property
    def in_doubt(self) -> bool:
        return self._doubt is not None and not self.settled

    def look_at(self, cells: Iterable[tuple[int, str]], column: str) -> None:
        for line, cell in cells:
            date = _split(cell)[0]
            # A date that fits no order is left for the reader to report.
            self._possible = self._possible & _usual_orders(date) or self._possible
            if self.settled:
                return
            if not self._doubt and len({_midnights(date).get(order) for order in self._possible}) > 1:
                self._doubt = cell, line, column

    def order(self) -> DateOrder:
        if self._doubt and not self.settled:
            cell, line, column = self._doubt
            choices = " or ".join(f"--date-order {order}" for order in sorted(self._possible))
            problem = f"{show(cell)} can be read as different days, and no other date shows which is meant"
            raise TableError(problem, f"Pass {choices}.", line, column)
        return min(self._possible)


def depends_on_order(text: str) -> bool:
    midnights = _midnights(_split(text)[0])
    return bool(midnights) and len({midnights.get(order) for order in _ORDERED_FORMATS}) > 1


def _from_datetime(moment: datetime) -> Moment:
    return (moment.timestamp(), True) if moment.tzinfo else ((moment - _EPOCH).total_seconds(), False)


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    clock = _CLOCK.search(text := text[:_MAX_LENGTH])
    return (f"{text[: clock.start()]} {text[clock.end() :]}", clock) if clock else (text, None)


def _read_clock(clock: re.Match[str]) -> Moment:
    hour, minute, second, fraction, half, utc, sign, offset_hours, offset_minutes = clock.groups("")
    hours, minutes, seconds = int(hour), int(minute), float(f"{second or 0}.{fraction}")
    past_midnight = hours == 24 and (minutes or seconds)
    if hours > (12 if half else 24) or minutes > 59 or seconds >= 61 or past_midnight:
        raise ValueError
    if half:
        hours = hours % 12 + 12 * (half in "pP")
    offset = int(f"{sign}1") * (int(offset_hours or 0) * 3600 + int(offset_minutes or 0) * 60)
    return hours * 3600 + minutes * 60 + seconds - offset, bool(utc or sign)


@lru_cache(maxsize=4096)
def _midnights(date: str) -> dict[DateOrder, float]:
    """When this day starts, under each order in which it can be read."""
    words = [word for word in re.findall(r"\d+|[^\W\d_]+", date) if not _FILLER.fullmatch(word)]
    if len(words) != 3 or re.search(r"[eE][-+]\d|\d[,']\d{3}(?!\d)", date):
        return {}
    text = " ".join(word if word.isdecimal() else word[:3] for word in words)
    if (clear := _first_fit(text, _CLEAR_FORMATS)) is not None:
        return dict.fromkeys(_ORDERED_FORMATS, clear)
    fits = {order: _first_fit(text, formats) for order, formats in _ORDERED_FORMATS.items()}
    return {order: midnight for order, midnight in fits.items() if midnight is not None}


def _usual_orders(date: str) -> set[DateOrder]:
    """Nobody puts the month first between dots, or a short year first between slashes."""
    midnights = _midnights(date)
    if len(midnights) == len(_ORDERED_FORMATS) and len(set(midnights.values())) == 1:
        return set(midnights)
    if "." in date:
        return midnights.keys() & ({"dmy"} if re.search(r"\d\d\.\d\d\.|\d{4}", date) else set())
    return midnights.keys() - ({"ymd"} if "/" in date else set())


def _first_fit(text: str, formats: Iterable[str]) -> float | None:
    for date_format in formats:
        with suppress(ValueError):
            return (datetime.strptime(text, date_format) - _EPOCH) / timedelta(seconds=1)
    return None
