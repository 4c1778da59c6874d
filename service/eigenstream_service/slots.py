"""Bounds on what an API process holds at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from eigenstream_store.errors import NoRoomError


class Slots:
    def __init__(self, limit: int, what: str) -> None:
        self._limit = limit
        self._what = what
        self._taken = 0

    def check(self, count: int = 1) -> None:
        if self._taken + count > self._limit:
            raise NoRoomError(f"This API process has its limit of {self._limit:,} {self._what}.")

    @contextmanager
    def take(self, count: int = 1) -> Iterator[None]:
        """Refuses at once when there are not enough."""
        self.check(count)
        self._taken += count
        try:
            yield
        finally:
            self._taken -= count
