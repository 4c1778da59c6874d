"""Rows as request bodies: arrays and DataFrames as .npy, and all else as JSON.

NumPy is imported only when the caller has passed an array, and so has it already.
"""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from eigenstream_client.errors import InvalidInputError

TIMESTAMP = "timestamp"
JSON, NPY = "application/json", "application/x-npy"

_NPY_CELLS = 3000  # below this, the header of a .npy costs more than JSON does
_MAX_ROWS, _MAX_CELLS, _MAX_BYTES = 100_000, 3_800_000, 32 * 2**20  # within the service's limits


@dataclass(frozen=True)
class Table:
    """`rows` is a list of dicts, a list of lists, or an array of rows by features."""

    rows: Any
    features: list[str] | None
    timestamps: Any

    @classmethod
    def of(cls, rows: Any, features: Sequence[str] | None = None, timestamps: Any = None) -> "Table":
        if hasattr(rows, "columns"):
            rows, features, own_times = _from_frame(rows, features)
            timestamps = own_times if timestamps is None else timestamps
        elif hasattr(rows, "items"):  # a dict, or a pandas Series
            rows, features = [dict(rows.items())], None
        elif hasattr(rows, "__array__"):
            rows, features = _from_array(rows, features)
        elif isinstance(rows, str | bytes) or not hasattr(rows, "__iter__"):
            raise InvalidInputError(f"Expected dicts of readings, an array or a DataFrame, got {rows!r:.60}.")
        elif (rows := list(rows)) and not hasattr(rows[0], "__len__"):
            rows = [rows]
        return cls(rows, None if features is None else list(features), _times(timestamps, len(rows)))

    def bodies(self) -> Iterator[tuple[bytes, str]]:
        """One body, unless the table is past the limits on a batch."""
        count = len(self.rows)
        fits = count <= _MAX_ROWS and count * (len(self.rows[0]) if count else 0) <= _MAX_CELLS
        body = self.body() if fits or count == 1 else None
        if body and (len(body[0]) <= _MAX_BYTES or count == 1):
            yield body
            return
        for half in (slice(count // 2), slice(count // 2, None)):
            times = None if self.timestamps is None else self.timestamps[half]
            yield from Table(self.rows[half], self.features, times).bodies()

    def body(self) -> tuple[bytes, str]:
        is_bulk = not isinstance(self.rows, list) and self.rows.size >= _NPY_CELLS
        if is_bulk and self.rows.dtype.kind in "biuf" and (npy := self._npy()):
            return npy, NPY
        return to_json(self.document()), JSON

    def document(self) -> dict[str, Any]:
        document = {"features": self.features, "rows": self.rows, "timestamps": self.timestamps}
        return {key: value for key, value in document.items() if value is not None}

    def _npy(self) -> bytes | None:
        """None for a table that JSON carries better, if only so that the service can say what is wrong."""
        import numpy as np

        array, names = self.rows, self.features
        if self.timestamps is not None:
            times = np.asarray(self.timestamps)
            if names is None or times.dtype.kind not in "iuf":
                return None
            array, names = np.column_stack([array, times]), [*names, TIMESTAMP]
        if names is not None:
            if not len(set(names)) == len(names) == array.shape[1] or not all(
                type(n) is str and n for n in names
            ):
                return None
            array = np.ascontiguousarray(array, np.float64).view([(name, "f8") for name in names])[:, 0]
        np.lib.format.write_array(file := io.BytesIO(), array, version=(3, 0), allow_pickle=False)
        return file.getvalue()


def to_json(document: Any) -> bytes:
    try:
        data = _ENCODER.encode(document)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InvalidInputError(f"This cannot be sent as JSON: {error}.") from error
    if b"null" in data and not isinstance(document, str):  # null is also how an infinity would be written
        _refuse_infinity(msgspec.to_builtins(document, enc_hook=_plain), "")
    return data


def _plain(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "dtype") and value.dtype.kind == "M":
        return value.astype("datetime64[us]").tolist()
    if hasattr(value, "tolist") and type(plain := value.tolist()) is not type(value):
        return plain
    raise TypeError(f"expected a number, got a {type(value).__name__}")


_ENCODER = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")


def _refuse_infinity(value: Any, place: str) -> None:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list | tuple):
            _refuse_infinity(item, f"{place}[{key!r}]")
        elif item in (math.inf, -math.inf):
            raise InvalidInputError(f"The value at {place}[{key!r}] is infinite. Send a number, or None.")


def _times(timestamps: Any, count: int) -> Any:
    if timestamps is None:
        return None
    if getattr(timestamps, "ndim", 0):
        timestamps = _seconds(timestamps)
    elif isinstance(timestamps, str) or not hasattr(timestamps, "__iter__"):
        timestamps = [timestamps]
    else:
        timestamps = list(timestamps)
    if len(timestamps) != count:
        raise InvalidInputError(
            f"There are {count} rows and {len(timestamps)} timestamps. Give one for each."
        )
    return timestamps


def _seconds(times: Any) -> Any:
    import numpy as np

    array = np.asarray(times, "datetime64[us]" if getattr(times.dtype, "kind", "") == "M" else None)
    return (array - np.datetime64(0, "us")) / np.timedelta64(1, "s") if array.dtype.kind == "M" else array


def _from_array(rows: Any, features: Sequence[str] | None) -> tuple[Any, Sequence[str] | None]:
    import numpy as np

    array = np.asanyarray(rows)
    if array.dtype.names:
        columns = [_seconds(array[name]) if name == TIMESTAMP else array[name] for name in array.dtype.names]
        return _stack([np.atleast_1d(column) for column in columns]), array.dtype.names
    if array.ndim not in (1, 2):
        raise InvalidInputError(f"Expected an array of rows by features, got the shape {array.shape}.")
    array = np.atleast_2d(array)
    return array.tolist() if np.ma.isMaskedArray(array) else array, features


def _from_frame(frame: Any, features: Sequence[str] | None) -> tuple[Any, Sequence[str] | None, Any]:
    """Times come from a column named "timestamp", or the only column of datetimes, or an index of them."""
    import numpy as np

    labels = list(frame.columns)
    if not labels or len(set(labels)) < len(labels):
        raise InvalidInputError("The DataFrame needs at least one column, and a different name for each.")
    columns = {label: frame[label] for label in labels}
    dated = [label for label, column in columns.items() if getattr(column.dtype, "kind", "") == "M"]
    time_label = TIMESTAMP if TIMESTAMP in columns else dated[0] if len(dated) == 1 else None
    index = getattr(frame, "index", None)
    times = columns.pop(time_label, index if index is not None and index.dtype.kind == "M" else None)
    named = list(columns) != list(range(len(columns)))
    return (
        _stack([np.asarray(c) for c in columns.values()]),
        list(map(str, columns)) if named else features,
        times,
    )


def _stack(columns: list[Any]) -> Any:
    import numpy as np

    if columns and all(column.dtype.kind in "biuf" for column in columns):
        return np.column_stack(columns)
    cells = [(column.astype(str) if column.dtype.kind in "Mm" else column).tolist() for column in columns]
    return [list(row) for row in zip(*cells, strict=True)]
