"""What the store can refuse, and why."""

from eigenstream.errors import EigenstreamError


class UnavailableError(EigenstreamError):
    """Not now, but waiting may help. A write that ends this way may or may not have been stored."""


class AccessError(UnavailableError):
    """Redis and we do not trust each other. Waiting helps only if someone changes that."""


class NoRoomError(UnavailableError):
    """A queue, the memory or the disk is full. Nothing was stored."""


class NotFoundError(EigenstreamError):
    """No such stream, snapshot, incident or token."""


class UnknownStreamError(NotFoundError):
    def __init__(self, stream: str) -> None:
        super().__init__(f'There is no stream "{stream}". Its first rows create it.')


class ExpiredError(EigenstreamError):
    """Rows that were there once, and have given way to newer ones."""

    def __init__(self, oldest_row: int) -> None:
        super().__init__(f"That row is no longer kept. Ask again with from_row={oldest_row}, the oldest.")
        self.oldest_row = oldest_row


class ConflictError(EigenstreamError):
    """A request that makes no sense in the present state."""


class KeyReusedError(EigenstreamError):
    def __init__(self) -> None:
        super().__init__(
            "This Idempotency-Key was already used with a different body. Give each batch a key of its own."
        )


class SetupError(EigenstreamError):
    """A reason not to start."""
