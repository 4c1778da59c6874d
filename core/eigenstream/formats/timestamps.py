"""From ISO 8601 and Unix times, in any usual unit, to Unix seconds."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.formats.messages import show

TIMESTAMP = "timestamp"
"""The name that holds a row's time. It is never a feature."""

# A Unix time's unit is the coarsest that puts it before the year 5138.
_UNIT_ENDS = np.array([1e11, 1e14, 1e17, 1e20])
_PER_SECOND = np.array([1.0, 1e3, 1e6, 1e9])


def parse_timestamp(value: object) -> float:
    """Unix seconds from ISO 8601 (UTC unless it has an offset), or from Unix time in s, ms, us or ns."""
    number = _as_number(value)
    if not abs(number) < _UNIT_ENDS[-1]:
        raise _not_a_time(value)
    return float(to_seconds(np.array([number]))[0])


def parse_timestamps(values: Sequence[Any] | np.ndarray) -> Floats | None:
    """Unix seconds for each row, with NaN where there is no time, or None if no row has one."""
    numbers = _as_numbers(values)
    if len(numbers) and np.abs(numbers).max() < _UNIT_ENDS[0]:  # which a NaN is not
        return numbers
    seconds = to_seconds(numbers)
    return None if np.isnan(seconds).all() else seconds


def to_seconds(numbers: Floats) -> Floats:
    """Unix seconds from Unix times, each in s, ms, us or ns."""
    sizes = np.fmax(np.abs(numbers), 0.0)  # NaN becomes 0
    units = _UNIT_ENDS.searchsorted(sizes, side="right")
    try:
        return np.asarray(numbers / _PER_SECOND[units])
    except IndexError:
        row = int(units.argmax())
        raise _not_a_time(float(numbers[row]), row) from None


def from_datetime64(times: np.ndarray) -> Floats:
    return np.asarray((times.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def _as_numbers(values: Sequence[Any] | np.ndarray) -> Floats:
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        return from_datetime64(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        return values.astype(np.float64)
    return np.array([_as_number(value, row) for row, value in enumerate(values)], np.float64)


def _as_number(value: Any, row: int | None = None) -> float:
    """A Unix time in any unit, or NaN for none."""
    try:
        if type(value) in (int, float):
            return float(value)
        if isinstance(value, str):
            return _from_text(value.strip())
        if value is None or value != value:  # pandas' NaT is unequal to itself
            return math.nan
        if isinstance(value, datetime):
            return _from_datetime(value)
        if isinstance(value, np.datetime64 | np.number):
            return float(_as_numbers(np.array([value]))[0])
    except ValueError, OverflowError, TypeError:
        pass
    raise _not_a_time(value, row)


def _from_text(text: str) -> float:
    # Digits are a Unix time, though `fromisoformat` would take some for a date. Eight are a date.
    if len(text) != 8 and text.replace(".", "", 1).isdecimal():
        return float(text)
    return _from_datetime(datetime.fromisoformat(text.upper()))


def _from_datetime(moment: datetime) -> float:
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if seconds >= 1e11:
        raise OverflowError  # it would pass for milliseconds
    return seconds


def _not_a_time(value: object, row: int | None = None) -> InputError:
    problem = (
        "expected a timestamp in ISO 8601, such as 2027-01-02T10:00:00Z, or Unix time in s, ms, us or ns, "
        f"got {show(value)}."
    )
    return InputError(problem if row is not None else "E" + problem[1:], row=row)
