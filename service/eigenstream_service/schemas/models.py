"""Components, snapshots and what they compute."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from eigenstream.limits import MAX_ROWS
from eigenstream_service.schemas.history import Column, ScoreColumns
from eigenstream_service.tables import Flat, Table

_DRIFT = Field(description="The angle between this subspace and the last version's.")


class Components(Table):
    """The PCA of `(X - mean) / scale`."""

    version: int
    rows_learned: int
    features: list[str]
    mean: list[float]
    scale: list[float]
    components: list[list[float]] = Field(description="Components by features.")
    explained_variance: list[float]
    explained_variance_ratio: list[float]
    drift_degrees: float | None = _DRIFT
    quality: dict[str, Any] = Field(
        description="Each model's error on rows that it had not yet learned, beside PCA's at the same code size."
    )
    problems: dict[str, str] = Field(description="Why a model that the settings turn on is not there.")

    def flat(self) -> Flat:
        rows = (
            [number, ratio, feature, loading]
            for number, (ratio, loadings) in enumerate(
                zip(self.explained_variance_ratio, self.components, strict=True)
            )
            for feature, loading in zip(self.features, loadings, strict=True)
        )
        return ["component", "explained_variance_ratio", "feature", "loading"], rows


class SnapshotSummary(BaseModel):
    version: int
    created_at: float
    rows_learned: int
    n_features: int
    n_components: int
    models: list[str]
    bytes: int
    drift_degrees: float | None = _DRIFT
    pinned: bool


class SnapshotList(Table):
    snapshots: list[SnapshotSummary]

    def flat(self) -> Flat:
        names = [name for name in SnapshotSummary.model_fields if name != "models"]
        return names, ([getattr(snapshot, name) for name in names] for snapshot in self.snapshots)


class CodesRequest(BaseModel):
    model_config = ConfigDict(extra="ignore")  # so that the reply of /transform can be sent back as it is

    # Each error is an object, so a body of nothing but errors has to fail at its first.
    codes: list[Annotated[list[FiniteFloat], Field(fail_fast=True)]] = Field(
        min_length=1, max_length=MAX_ROWS, fail_fast=True
    )


class Codes(BaseModel):
    version: int
    codes: list[Column]


class Reconstruction(BaseModel):
    version: int
    features: list[str]
    rows: list[Column]


class TrialScores(ScoreColumns):
    """`row` counts within the request."""

    version: int
