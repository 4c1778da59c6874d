"""Takes a JSON table's numbers as arrays. Making a Python object of each would cost twice the parsing."""

from contextlib import suppress
from typing import Any

import numpy as np
import simdjson

from eigenstream.formats.containers import count_marks


def parse_table(data: bytes) -> dict[str, Any] | None:
    """An object of up to three arrays, such as a table, or None for anything else.

    Its rows and timestamps are NumPy arrays if they hold only numbers, and all else is lists.
    """
    try:
        table: Any = simdjson.Parser().parse(data)
        if len(table) > 3:  # it is no table, and each look-up would go through all its keys
            return None
        arrays = {key: table[key] for key in table.keys()}  # noqa: SIM118  Its own `items` makes lists.
        if len(arrays) < len(table) or {*map(type, arrays.values())} != {simdjson.Array}:
            return None
    except ValueError, RuntimeError, AttributeError, KeyError:
        return None
    packed: dict[str, Any] = {}
    with suppress(KeyError, TypeError, ValueError):  # which nulls, text and rows of unequal length give
        if "features" in arrays:
            packed["features"] = arrays["features"].as_list()
        rows, names = arrays["rows"], "".join(packed.get("features", ()))
        [width] = set(map(len, rows))
        # simdjson flattens arrays at any depth, so there must be none besides these.
        in_names = 0 if "[" not in names or b"\\u" in data else names.count("[")
        if count_marks(data, b"[") == len(arrays) + len(rows) + in_names:
            packed["rows"] = np.frombuffer(rows.as_buffer(of_type="d")).reshape(len(rows), width)
            packed["timestamps"] = np.frombuffer(arrays["timestamps"].as_buffer(of_type="d"))
    return {key: packed[key] if key in packed else array.as_list() for key, array in arrays.items()}
