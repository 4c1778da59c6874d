"""Counts JSON's arrays and objects without parsing it, as each takes up to a hundred times its text in memory."""

import numpy as np

_OPENING = b"[{"


def count_marks(data: bytes, marks: bytes) -> int:
    """How many of its bytes are among these."""
    if len(data) < 2**13:  # beyond that, NumPy is several times as fast
        return sum(map(data.count, marks))
    text = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(text == mark)) for mark in marks)


def has_more_containers(data: bytes, limit: int) -> bool:
    """Brackets within strings, as in the name `cpu{core=0}`, do not count."""
    if len(data) <= limit or count_marks(data, _OPENING) <= limit:
        return False
    text = np.frombuffer(data.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    is_outside = ~np.logical_xor.accumulate(text == ord('"'))
    return sum(int(np.count_nonzero((text == mark) & is_outside)) for mark in _OPENING) > limit
