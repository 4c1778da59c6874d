"""From Python's tables (dicts, lists, arrays, DataFrames) to batches. Decoded bodies come this way too."""

import math
import struct
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from eigenstream.batch import Batch, Floats
from eigenstream.errors import InputError
from eigenstream.formats.checks import check_features, check_finite, check_size
from eigenstream.formats.messages import show
from eigenstream.formats.timestamps import TIMESTAMP, parse_timestamps

_NUMERIC = "biuf"  # dtype kinds
_Table = tuple[tuple[str, ...], Floats, Any]  # features, values and unparsed timestamps


def as_batch(
    rows: Any, timestamps: Any = None, features: Sequence[str] | None = None, *, limited: bool = False
) -> Batch:
    """Make a batch from a DataFrame, an array, a list of rows, or one or many dicts of readings.

    `features` names the columns of input that has no names; without it they are x0, x1 and so on. Unless
    `timestamps` is given, times come from a column named "timestamp", or from a DataFrame's index or only
    column of datetimes. None and NaN are missing readings, and booleans are 0 and 1. With `limited`, the
    limits on a posted batch apply.
    """
    if isinstance(rows, Batch):
        _check_batch(rows)
        if timestamps is None:
            return rows
        names, values, own_times = rows.features, rows.values, None
    else:
        names, values, own_times = _read(rows, features, limited)
        check_finite(values, names)
    return Batch(names, values, _read_times(own_times if timestamps is None else timestamps, len(values)))


def default_features(count: int) -> list[str]:
    """Names for columns that have none, as scikit-learn gives them."""
    return [f"x{position}" for position in range(count)]


def _check_batch(batch: Batch) -> None:
    if batch.values.shape[1:] != (len(batch.features),):
        raise InputError(
            f"This Batch has {len(batch.features)} features, and values of shape {batch.values.shape}."
        )
    if batch.timestamps is not None and batch.timestamps.shape != (len(batch),):
        raise InputError(
            f"This Batch has {len(batch)} rows, and timestamps of shape {batch.timestamps.shape}."
        )


def _read(rows: Any, features: Sequence[str] | None, limited: bool) -> _Table:
    if isinstance(rows, list | tuple):
        if rows and isinstance(rows[0], Mapping):
            return _from_objects(rows, limited)
        return _from_lists(rows if not rows or _is_row(rows[0]) else [rows], features, limited)
    if isinstance(rows, Mapping):
        return _from_objects([rows], limited)
    if hasattr(rows, "columns"):
        return _from_frame(rows, features, limited)
    if hasattr(rows, "to_frame") and hasattr(rows, "items"):  # a pandas Series is one row
        return _from_frame(rows.to_frame().T.infer_objects(), features, limited)
    if hasattr(rows, "__array__"):
        return _from_array(np.asanyarray(rows), features, limited)
    raise InputError(f"Expected a DataFrame, an array or dicts of readings, got {show(rows)}.")


def _is_row(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


def _from_objects(objects: Sequence[Any], limited: bool) -> _Table:
    for row, readings in enumerate(objects):
        if type(readings) is not dict and not isinstance(readings, Mapping):
            raise InputError(f"expected an object of readings, got {show(readings)}.", row=row)
    keys = list(objects[0])
    uniform = all(list(readings) == keys for readings in objects[1:])
    if not uniform:
        keys = list(dict.fromkeys(chain.from_iterable(objects)))
    if limited:
        check_size(len(objects), len(keys) - (TIMESTAMP in keys))
    if uniform:
        return _pack(keys, [list(readings.values()) for readings in objects])
    return _pack(keys, [list(map(readings.get, keys)) for readings in objects])


def _from_lists(rows: Sequence[Any], features: Sequence[str] | None, limited: bool) -> _Table:
    width = len(features) if features is not None else len(rows[0]) if rows else 0
    if limited:
        check_size(len(rows), width - (TIMESTAMP in (features or ())))
    for row, cells in enumerate(rows):
        if type(cells) is not list and not _is_row(cells):
            raise InputError(f"expected an array of {width} readings, got {show(cells)}.", row=row)
        if len(cells) != width:
            raise _wrong_width(width, len(cells), row)
    return _pack(default_features(width) if features is None else features, rows)


def _from_array(array: np.ndarray, features: Sequence[str] | None, limited: bool) -> _Table:
    if array.dtype.names:
        return _from_records(np.atleast_1d(array), array.dtype.names, limited)
    if array.ndim not in (1, 2):
        raise InputError(f"Expected an array of rows by features, got the shape {array.shape}.")
    array = np.atleast_2d(array)
    count, width = array.shape
    if limited:
        check_size(count, width if features is None else len(features) - (TIMESTAMP in features))
    if features is not None and len(features) != width:
        raise _wrong_width(len(features), width, 0)
    names = default_features(width) if features is None else features
    if array.dtype.kind not in _NUMERIC or TIMESTAMP in names or np.ma.is_masked(array):
        return _pack(names, array.tolist())
    return check_features(names), np.ascontiguousarray(array, np.float64), None


def _from_records(records: np.ndarray, fields: tuple[str, ...], limited: bool) -> _Table:
    names = check_features([name for name in fields if name != TIMESTAMP])
    if records.ndim != 1 or any(records.dtype[name].shape for name in fields):
        raise InputError("Expected a structured array of one dimension, with one reading in each field.")
    if limited:
        check_size(len(records), len(names))
    if any(records.dtype[name].kind not in _NUMERIC for name in names):
        _, values, _ = _pack(names, records[list(names)].tolist())
    else:
        values = np.array(structured_to_unstructured(records[list(names)], np.float64), order="C")
    return names, values, records[TIMESTAMP] if TIMESTAMP in fields else None


def _from_frame(frame: Any, features: Sequence[str] | None, limited: bool) -> _Table:
    """Reads pandas and Polars frames without importing either."""
    labels = list(frame.columns)
    check_features([str(label) for label in labels])
    columns = {label: _column(frame[label]) for label in labels}
    dated = [label for label, column in columns.items() if column.dtype.kind == "M"]
    time_label = TIMESTAMP if TIMESTAMP in columns else dated[0] if len(dated) == 1 else None
    times = _index_times(frame) if time_label is None else columns.pop(time_label)
    named = list(columns) != list(range(len(columns)))
    numeric = all(column.dtype.kind in _NUMERIC for column in columns.values())
    array = np.empty((len(frame), len(columns)), np.float64 if numeric else object)
    for position, column in enumerate(columns.values()):
        array[:, position] = column.astype(str) if column.dtype.kind in "Mm" else column
    names, values, _ = _from_array(array, list(map(str, columns)) if named else features, limited)
    return names, values, times


def _column(series: Any) -> np.ndarray:
    if getattr(series.dtype, "tz", None):
        return np.asarray(series, "datetime64[us]")
    column = np.asarray(series)
    if column.dtype.kind == "O" and hasattr(series, "isna"):
        return np.where(series.isna(), None, column)  # type: ignore[call-overload,no-any-return]
    return column


def _index_times(frame: Any) -> np.ndarray | None:
    index = getattr(frame, "index", None)
    return _column(index) if index is not None and index.dtype.kind == "M" else None


def _pack(columns: Sequence[Any], rows: Sequence[Any]) -> _Table:
    """Convert rows of the right width. `struct` is quicker than NumPy, and takes no text for a number."""
    times = None
    if TIMESTAMP in columns:
        at = list(columns).index(TIMESTAMP)
        times = [cells[at] for cells in rows]
        rows = [[*cells[:at], *cells[at + 1 :]] for cells in rows]
        columns = [*columns[:at], *columns[at + 1 :]]
        if TIMESTAMP in columns:
            raise InputError(f'There are two columns named "{TIMESTAMP}". Leave one out.')
    names = check_features(columns)
    pack = struct.Struct(f"{len(names)}d").pack
    packed = bytearray()
    for row, cells in enumerate(rows):
        try:
            packed += pack(*cells)
        except struct.error:
            try:
                packed += pack(*[math.nan if cell is None else cell for cell in cells])
            except struct.error:
                raise _not_a_number(row, names, cells) from None
    return names, np.ndarray((len(rows), len(names)), np.float64, packed), times


def _not_a_number(row: int, names: Sequence[str], cells: Sequence[Any]) -> InputError:
    name, cell = next((name, cell) for name, cell in zip(names, cells, strict=True) if not _is_reading(cell))
    remedy = ""
    if isinstance(cell, dict | list):
        remedy = f" Give each reading its own name, such as {show(name + '.x')}."
    elif isinstance(cell, str) and name.lower() in ("time", "ts", "date", "datetime", TIMESTAMP):
        remedy = f' If this is the time of the row, name it "{TIMESTAMP}".'
    return InputError(f"expected a number or null, got {show(cell)}.{remedy}", row=row, feature=name)


def _is_reading(cell: object) -> bool:
    try:
        struct.pack("d", cell)
    except struct.error:
        return cell is None
    return True


def _wrong_width(expected: int, found: int, row: int) -> InputError:
    return InputError(
        f"expected {expected} readings, one for each feature, got {found}. Use null for a missing reading.",
        row=row,
    )


def _read_times(times: Any, count: int) -> Floats | None:
    if times is None:
        return None
    if hasattr(times, "__array__") and hasattr(times, "dtype"):
        times = np.ravel(_column(times))
    elif not isinstance(times, list | tuple | range):
        times = [times]
    if len(times) != count:
        raise InputError(
            f"There are {count} rows and {len(times)} timestamps. Give one for each row, or null, or none."
        )
    return parse_timestamps(times)
