"""What every batch must satisfy, whichever format it came in."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import InputError, LimitError
from eigenstream.formats.messages import show
from eigenstream.limits import MAX_CELLS, MAX_FEATURE_NAME, MAX_FEATURES, MAX_ROWS

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def check_size(rows: int, features: int) -> None:
    """Refuse a batch that is empty or past a limit. Call it before making the matrix."""
    if not rows:
        raise InputError("The batch has no rows. Send at least one.")
    if rows > MAX_ROWS:
        raise LimitError(f"The batch has {rows:,} rows, and the limit is {MAX_ROWS:,}. Send smaller batches.")
    if rows * features > MAX_CELLS:
        raise LimitError(
            f"The batch has {rows:,} rows of {features:,} features, and the limit is {MAX_CELLS:,} cells, "
            "missing readings included. Send smaller batches."
        )


def check_features(names: Sequence[Any]) -> tuple[str, ...]:
    """The names, if they are distinct, printable and within the limits."""
    if not names:
        raise InputError('The batch has no features. Send at least one reading, such as {"cpu": 0.31}.')
    if len(names) > MAX_FEATURES:
        raise LimitError(
            f"There are {len(names):,} features, and the limit is {MAX_FEATURES:,}. "
            "Split them between several streams."
        )
    if not _plainly_good(names):
        for position, name in enumerate(names):
            _check_name(position, name)
    if len(set(names)) < len(names):
        [(name, count)] = Counter(names).most_common(1)
        raise InputError(f"this name is used {count} times. Give each feature its own name.", feature=name)
    return tuple(names)


def check_finite(values: Floats, features: Sequence[str]) -> None:
    infinite = np.isinf(values)
    if np.count_nonzero(infinite):
        row, column = map(int, np.argwhere(infinite)[0])
        raise InputError(
            "the reading is infinite. Send a finite number, or null if there is no reading.",
            row=row,
            feature=features[column],
        )


def _plainly_good(names: Sequence[Any]) -> bool:
    """Judges all names at once, because a loop over them would cost more than the rest of a small batch."""
    try:
        return (
            "".join(names).isprintable()
            and all(map(str.strip, names))
            and max(map(len, names)) <= MAX_FEATURE_NAME
        )
    except TypeError:
        return False


def _check_name(position: int, name: object) -> None:
    if not isinstance(name, str):
        raise InputError(f"Feature {position}: expected a name in quotes, got {show(name)}.")
    if not name.strip():
        raise InputError(f"Feature {position} has an empty name. Give it one.")
    if len(name) > MAX_FEATURE_NAME:
        raise LimitError(
            f"The feature name {show(name)} has {len(name):,} characters, and the limit is "
            f"{MAX_FEATURE_NAME}. Shorten it."
        )
    if _UNPRINTABLE.search(name):
        raise InputError(f"The feature name {show(name)} has a control character. Remove it.")
