"""Scores, readings and codes by row, as columns."""

from itertools import chain
from typing import Any, Self

from pydantic import BaseModel, Field

from eigenstream.detection.results import Reason, Scores
from eigenstream_service.tables import Figures, Flat
from eigenstream_store.scores import ScoreTable

Column = list[float | None]  # NaN is written as null

_REASONS = {reason.value: reason.name.lower() if reason else None for reason in Reason}
_NEXT_ROW = Field(description="The `from_row` of the next page.")


class ScoreColumns(BaseModel):
    row: list[int]
    timestamp: Column = Field(description="The sender's, or else the time of arrival.")
    score: Column = Field(description="1 is the alert threshold. Null where `reason` says why.")
    pca_error: Column
    autoencoder_error: Column
    anomalous: list[bool]
    reason: list[str | None] = Field(
        description=f"Why a row has no score: {', '.join(f'`{name}`' for name in _REASONS.values() if name)}."
    )

    @classmethod
    def of(cls, table: ScoreTable, **others: Any) -> Self:
        return cls.from_scores(
            table.scores, row=table.rows.tolist(), timestamp=table.timestamps.tolist(), **others
        )

    @classmethod
    def from_scores(cls, scores: Scores, **others: Any) -> Self:
        return cls.model_construct(  # type: ignore[return-value]  # pydantic's plugin drops Self
            score=scores.score.tolist(),
            pca_error=scores.pca_error.tolist(),
            autoencoder_error=scores.autoencoder_error.tolist(),
            anomalous=scores.anomalous.tolist(),
            reason=[_REASONS[reason] for reason in scores.reason.tolist()],
            **others,
        )


class ScorePage(ScoreColumns, Figures):
    next_row: int = _NEXT_ROW

    def flat(self) -> Flat:
        names = list(ScoreColumns.model_fields)
        return names, zip(*(getattr(self, name) for name in names), strict=True)


class _RowPage(Figures):
    row: list[int]
    timestamp: list[float]
    next_row: int = _NEXT_ROW

    def _flatten(self, names: list[str], *matrices: list[Column]) -> Flat:
        rows = zip(self.row, self.timestamp, *matrices, strict=True)
        return ["row", "timestamp", *names], ([row, time, *chain(*cells)] for row, time, *cells in rows)


class RowPage(_RowPage):
    features: list[str]
    rows: list[Column]

    def flat(self) -> Flat:
        return self._flatten(self.features, self.rows)


class CodePage(_RowPage):
    version: int
    model: str
    codes: list[Column]

    def flat(self) -> Flat:
        return self._flatten(
            [f"code_{n}" for n in range(len(self.codes[0]) if self.codes else 0)], self.codes
        )


class MapPage(CodePage):
    anomalous: list[bool]

    def flat(self) -> Flat:
        return self._flatten(["x", "y", "anomalous"], self.codes, [[each] for each in self.anomalous])


class ExplanationPage(_RowPage):
    """Matrices are rows by features. A counter is shown as its rate."""

    version: int
    features: list[str]
    observed: list[Column]
    expected: list[Column]
    errors: list[Column]

    def flat(self) -> Flat:
        names = [
            f"{feature}:{part}" for part in ("observed", "expected", "error") for feature in self.features
        ]
        return self._flatten(names, self.observed, self.expected, self.errors)
