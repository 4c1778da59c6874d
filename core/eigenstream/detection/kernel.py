"""Loops over rows and features, which Numba compiles.

A kernel takes C-ordered arrays, always of the same types, and writes its results into some of them. It checks
no index, so whatever comes from outside has its shape checked first. Its arithmetic is done in the order
written, and so gives the same bits however rows are batched.
"""

import threading
import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

COMPILED: dict[Callable[..., Any], Any] = {}
"""Each kernel, with its compiled form once it has been called."""

_UNKNOWN_STEPS: list[Callable[..., Any]] = []  # to Numba
_REGISTERING = threading.Lock()
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_CACHE_FAULTS = (
    RuntimeError,
    OSError,
    EOFError,
    UnpicklingError,
)  # no folder for it, a full disk, a cut file


def kernel[**Arguments, T](function: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """Compile it when it is first called, unless Numba has kept it from an earlier run."""
    COMPILED[function] = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        compiled = COMPILED[function]
        return compiled(*arguments) if compiled else _first_call(function, arguments)

    return call  # type: ignore[return-value]


def step[**Arguments, T](function: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """A function of a few numbers that kernels may call. They cannot call each other."""
    _UNKNOWN_STEPS.append(function)
    return function


def _first_call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    import numba  # which takes longer than opening a snapshot does

    with _REGISTERING:
        while _UNKNOWN_STEPS:
            numba.extending.register_jitable(inline="always")(_UNKNOWN_STEPS.pop())
    # Numba builds in constants from other files, and would not notice when they change.
    function.__qualname__ = f"{function.__name__}-{_checksum():08x}"
    try:
        compiled: Any = numba.njit(function, cache=True, **_OPTIONS)
        result = compiled(*arguments)
    except _CACHE_FAULTS:
        compiled = numba.njit(function, **_OPTIONS)
        result = compiled(*arguments)
    COMPILED[function] = compiled
    return result


@cache
def _checksum() -> int:
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
