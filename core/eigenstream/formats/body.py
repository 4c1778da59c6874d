"""From the bytes of a request to batches. Any bytes give a batch or an InputError."""

import gzip
import io
import json
import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from eigenstream.batch import Batch
from eigenstream.errors import InputError, LimitError
from eigenstream.formats.containers import has_more_containers
from eigenstream.formats.frames import as_batch
from eigenstream.formats.matrix import parse_table
from eigenstream.formats.messages import show
from eigenstream.limits import MAX_BODY_BYTES, MAX_CELLS, MAX_FEATURES, MAX_ROWS

NDJSON_TYPES = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines")
CSV_TYPES = ("text/csv", "application/csv", "text/tab-separated-values")
NPY_TYPE = "application/x-npy"

_TABLE_KEYS = ("features", "rows", "timestamps")
_ARRAYS = (list, np.ndarray)
_SHAPES = (
    'an object of readings such as {"cpu": 0.31}, an array of them, or {"features": [...], "rows": [[...]]}'
)
_MAX_VALUES = MAX_CELLS + 2 * MAX_ROWS + MAX_FEATURES
_MAX_CONTAINERS = 5 * MAX_ROWS + 2  # with each row in a batch of its own: an object and four arrays
_MAX_NPY_HEADER_BYTES = 2**20
_decode = msgspec.json.Decoder().decode


def decode_body(data: bytes, media_type: str, features: Sequence[str] | None = None) -> Batch:
    """Decode one stream's batch. A media type that is not one of ours, such as curl's default, is JSON.

    `features` names the columns of a table or an array that comes without names.
    """
    _check_body(data)
    kind = media_type.partition(";")[0].strip().lower()
    if kind == NPY_TYPE:
        return as_batch(_parse_npy(data), features=features, limited=True)
    if kind in CSV_TYPES:
        from eigenstream.formats.files.csv_body import decode_csv  # few senders need the file reader

        _check_counts(data, b"\n\r", 2 * MAX_ROWS)
        _check_counts(data, b",;\t|", _MAX_VALUES)
        return decode_csv(data)
    document = _parse_lines(data) if kind in NDJSON_TYPES else _parse_json(data, b'"rows"' in data)
    return _from_document(document, features)


def decode_many(data: bytes) -> list[tuple[str, Batch | InputError]]:
    """Decode `{"batches": [{"stream": ..., "rows": ...}, ...]}`. One bad batch does not spoil the others.

    The limits on a batch apply to their sum as well. Stream names are not checked, except that they are text.
    """
    _check_body(data)
    document = _parse_json(data)
    if (
        not isinstance(document, dict)
        or list(document) != ["batches"]
        or type(document["batches"]) is not list
    ):
        raise InputError('Expected {"batches": [{"stream": "pump-1", "rows": [{"flow": 3.2}]}, ...]}.')
    decoded: list[tuple[str, Batch | InputError]] = []
    rows = cells = 0
    for position, entry in enumerate(document["batches"]):
        if not isinstance(entry, dict) or not isinstance(entry.get("stream"), str):
            raise InputError(f'Batch {position}: expected an object with the name of its "stream".')
        stream = entry.pop("stream")
        try:
            batch = _from_table(entry, None)
        except InputError as error:
            decoded.append((stream, error))
            rows += 1
        else:
            decoded.append((stream, batch))
            rows, cells = rows + len(batch), cells + batch.values.size
        if rows > MAX_ROWS or cells > MAX_CELLS:
            raise _too_many_readings()
    return decoded


def gunzip(data: bytes) -> bytes:
    """Decompress a body, stopping at the limit on its size."""
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The body is not whole, valid gzip ({error}). Check Content-Encoding.") from error
    _check_length(plain)
    return plain


def parse_json(data: bytes) -> Any:
    """Raises ValueError or RecursionError for what is not JSON."""
    try:
        return _decode(data)
    except ValueError:
        # The slower standard parser also takes the bare NaN that Python writes, and names line and column.
        return json.loads(data)


def check_json_size(data: bytes) -> None:
    """Refuse JSON with more values than a request within the limits has, before they all become objects."""
    _check_counts(data, b",", _MAX_VALUES)
    if has_more_containers(data, _MAX_CONTAINERS):
        raise _too_many_readings()


def _check_body(data: bytes) -> None:
    _check_length(data)
    if not data or data.isspace():
        raise InputError(f"The body is empty. Send {_SHAPES}.")


def _check_length(data: bytes) -> None:
    if len(data) > MAX_BODY_BYTES:
        raise LimitError(
            f"The body is larger than the limit of {MAX_BODY_BYTES >> 20} MiB. Send smaller batches."
        )


def _check_counts(data: bytes, marks: bytes, limit: int) -> None:
    """Parsing makes an object of every value, at up to 30 times its size, so they are counted first."""
    if len(data) > limit and max(map(data.count, marks)) > limit:
        raise _too_many_readings()


def _too_many_readings() -> LimitError:
    return LimitError(
        f"The limit on a request is {MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Send smaller batches."
    )


def _parse_json(data: bytes, may_be_table: bool = False) -> Any:
    check_json_size(data)
    try:
        return (may_be_table and data.startswith(b"{") and parse_table(data)) or parse_json(data)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"The body is not valid JSON ({_reason(error)}). For another format, set Content-Type to "
            f"{NDJSON_TYPES[0]}, {CSV_TYPES[0]} or {NPY_TYPE}; for gzip, set Content-Encoding."
        ) from error


def _parse_lines(data: bytes) -> list[Any]:
    check_json_size(data)
    _check_counts(data, b"\n\r", 2 * MAX_ROWS)
    objects: list[Any] = []
    for line in filter(bytes.strip, data.splitlines()):
        try:
            objects.append(parse_json(line))
        except (ValueError, RecursionError) as error:
            problem = f"this line is not valid JSON ({_reason(error)}). Send one object on each line."
            raise InputError(problem, row=len(objects)) from error
    return objects


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
    if isinstance(error, UnicodeError):
        return "it is not UTF-8 text"
    return "it is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"


def _parse_npy(data: bytes) -> np.ndarray:
    try:
        body = io.BytesIO(data)
        array = np.lib.format.read_array(body, allow_pickle=False, max_header_size=_MAX_NPY_HEADER_BYTES)
    except Exception as error:  # NumPy lets through whatever its header's parser raises
        raise InputError("The body is not a whole .npy file of numbers. Write it with numpy.save.") from error
    if body.read(1):
        raise InputError("The body goes on after its .npy array. Send one array in each request.")
    return array


def _from_document(document: Any, features: Sequence[str] | None) -> Batch:
    if isinstance(document, dict):
        if isinstance(document.get("rows"), _ARRAYS) or type(document.get("features")) is list:
            return _from_table(document, features)
        return as_batch(document, limited=True)
    if isinstance(document, list):
        return _from_table({"rows": document}, features)
    raise InputError(f"Expected {_SHAPES}, got {show(document)}.")


def _from_table(table: dict[str, Any], default_features: Sequence[str] | None) -> Batch:
    for key, value in table.items():
        if key not in _TABLE_KEYS:
            raise InputError(f'A table has "features", "rows" and "timestamps", but no {show(key)}.')
        if not isinstance(value, _ARRAYS) and value is not None:
            raise InputError(f'Expected an array for "{key}", got {show(value)}.')
    features, rows = table.get("features"), table.get("rows")
    rows = [] if rows is None else rows
    if len(rows) and not isinstance(rows[0], (*_ARRAYS, dict)):
        raise InputError(f"expected an object or an array of readings, got {show(rows[0])}.", row=0)
    if len(rows) and features is not None and isinstance(rows[0], dict):
        raise InputError('Rows that are objects name their own features. Leave "features" out.')
    names = default_features if features is None else features
    return as_batch(rows, table.get("timestamps"), names, limited=True)
