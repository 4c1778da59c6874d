"""Bounds on what an API process holds at once."""

from typing import Self

from eigenstream_store.errors import NoRoomError


class Slots:
    def __init__(self, limit: int, what: str) -> None:
        self.free = limit
        self.refusal = f"This API process has its limit of {limit:,} {what}."

    def take(self) -> Claim:
        """One slot, until the end of a `with` block."""
        claim = Claim(self)
        claim.add(1)
        return claim


class Claim:
    """The slots that one request holds."""

    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._count = 0

    def add(self, count: int) -> None:
        """Refuses at once when there are not enough."""
        if count > self._slots.free:
            raise NoRoomError(self._slots.refusal)
        self._slots.free -= count
        self._count += count

    def release(self) -> None:
        self._slots.free += self._count
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
