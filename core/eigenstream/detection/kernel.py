"""Loops over rows and features, which Numba compiles.

A kernel takes C-ordered arrays, always of the same types, and writes its results into some of them. It checks
no index, so whatever comes from outside has its shape checked first. Its arithmetic is done in the order
written, and so gives the same bits however rows are batched.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
T = TypeVar("T")

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """Compile it when it is first called, unless that was done before on this machine."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(function)(*arguments)

    return call  # type: ignore[return-value]


@cache
def compiled(function: Callable[..., Any]) -> Any:
    import numba  # which takes longer than opening a snapshot does

    # Numba builds in constants from other files, and would not notice when they change.
    function.__qualname__ += f"-{_checksum():08x}"
    dispatcher: Any = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # there is no folder to write to
        dispatcher.enable_caching()
    return dispatcher


@cache
def _checksum() -> int:
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
