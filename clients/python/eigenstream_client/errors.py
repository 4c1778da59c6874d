"""Everything that the client raises derives from ClientError."""

from typing import Any


class ClientError(Exception):
    """The root of every failure."""


class InvalidInputError(ClientError, ValueError):
    """An argument that was refused before anything was sent."""


class UnavailableError(ClientError):
    """The service stayed away or busy. A batch may be stored even so: repeat it with `idempotency_key`."""

    idempotency_key: str | None = None


class SpoolError(ClientError):
    """The spool file cannot be used."""


class RefusedError(ClientError):
    """The service said no, and would say so again. `row` and `feature` name the place, where there is one."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(status, problem)
        self.status, self.problem = status, problem
        self.row: int | None = problem.get("row")
        self.feature: str | None = problem.get("feature")

    def __str__(self) -> str:
        return str(self.problem.get("detail") or f"The request was refused with status {self.status}.")


class AccessError(RefusedError):
    """The token is missing, unknown or not allowed to do this."""


class NotFoundError(RefusedError):
    """There is no such stream, snapshot, incident or rule."""


class ExpiredError(RefusedError):
    """The rows are no longer kept."""

    @property
    def oldest_row(self) -> int:
        return int(self.problem["oldest_row"])


def refusal(status: int, problem: dict[str, Any]) -> RefusedError:
    kinds = {401: AccessError, 403: AccessError, 404: NotFoundError, 410: ExpiredError}
    return kinds.get(status, RefusedError)(status, problem)
