"""Readings in half the room, without loss. Most have few digits, so a power of ten makes them small integers.

The idea is that of ALP (Afroozeh, Kuffó and Boncz, 2023). The bytes are the count of exceptions, an int32 for each
reading, the exceptions as float64 and their places as uint32, and for each feature its power of ten in one byte.
"""

import numpy as np

from eigenstream.batch import Floats

_POWERS = np.array([float(10**digits) for digits in range(16)])
_FITS_BELOW = 1e9 / _POWERS[:0:-1]  # nine digits, which leaves room for twice the largest reading of a sample
_SAMPLED_ROWS = 32


def pack(values: Floats) -> bytes | None:
    """None unless that saves a quarter. An exception is any reading that would not come back bit for bit."""
    step = len(values) // _SAMPLED_ROWS + 1
    largest = np.fmax.reduce(np.abs(values[::step]), axis=0)
    digits = len(_FITS_BELOW) - _FITS_BELOW.searchsorted(largest, side="right")
    scale = _POWERS[digits]
    for part in (values[::step], values) if step > 1 else (values,):  # a sample that fails spares the rest
        with np.errstate(all="ignore"):
            scaled = part * scale
            wholes = np.rint(scaled, out=scaled).astype("<i4")
        differs = np.divide(wholes, scale, out=scaled).view(np.uint64) != part.view(np.uint64)
        count = int(np.count_nonzero(differs))
        if _size(part.shape, count) > 0.75 * part.nbytes:
            return None
    places = np.flatnonzero(differs).astype("<u4")
    arrays = (wholes, values.take(places).astype("<f8"), places, digits.astype(np.uint8))
    return b"".join([count.to_bytes(4, "little"), *(np.ascontiguousarray(array).data for array in arrays)])


def unpack(data: bytes, shape: tuple[int, int]) -> Floats:
    """Reads from the start of `data`."""
    wholes, count = np.ndarray(shape, "<i4", data, 4), _count(data)
    start = 4 + wholes.nbytes
    values: Floats = wholes / _POWERS[np.ndarray(shape[1], np.uint8, data, start + 12 * count)]
    values.put(np.ndarray(count, "<u4", data, start + 8 * count), np.ndarray(count, "<f8", data, start))
    return values


def size(data: bytes, shape: tuple[int, int]) -> int:
    """How many bytes at the start of `data` are packed readings."""
    return _size(shape, _count(data))


def _count(data: bytes) -> int:
    return int.from_bytes(data[:4], "little")


def _size(shape: tuple[int, ...], exceptions: int) -> int:
    rows, width = shape
    return 4 + 4 * rows * width + 12 * exceptions + width
