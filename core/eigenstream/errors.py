"""Failures that a user can act on. Each message says what, where and what to do."""


class EigenstreamError(Exception):
    """The root of every expected failure."""


class InputError(EigenstreamError, ValueError):
    """Input that cannot be used. `row` counts from 0 within the batch."""

    def __init__(self, problem: str, *, row: int | None = None, feature: str | None = None) -> None:
        places = [f"row {row}"] * (row is not None) + [f'feature "{feature}"'] * (feature is not None)
        place = ", ".join(places)
        super().__init__(f"{place[0].upper()}{place[1:]}: {problem}" if place else problem)
        self.row = row
        self.feature = feature


class LimitError(InputError):
    """Input past a stated limit."""


class StateError(InputError):
    """A snapshot or checkpoint that cannot be opened."""
