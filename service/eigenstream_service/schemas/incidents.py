"""Incidents and verdicts."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from eigenstream.detection.results import Cause, Verdict
from eigenstream_service.schemas.history import Column
from eigenstream_service.schemas.streams import with_labels
from eigenstream_service.tables import Flat, Table
from eigenstream_store.records import IncidentKind, IncidentRecord, IncidentState


class Incident(BaseModel):
    """Times are the sender's, or those of arrival for rows without one. Only `opened_at` is always ours."""

    id: str
    stream: str
    kind: IncidentKind
    state: IncidentState
    first_row: int
    last_row: int = Field(description="The latest anomalous row. For silence, the last row before it.")
    peak_row: int | None
    peak_score: float | None
    causes: list[Cause] = Field(description="Ranked. Readings are in the feature's own units.")
    opened_at: float = Field(description="When the service found it.")
    started_at: float
    last_anomalous_at: float
    resolved_at: float | None
    resolution: str | None = Field(
        description="`recovered`, `verdict`, `accepted` (adopted after `accept_after`), `reset`, `left`, "
        "`settings` or `deleted`."
    )
    verdict: Verdict | None
    labels: dict[str, str] = Field(description="The stream's, when the incident opened.")

    @classmethod
    def of(cls, record: IncidentRecord) -> Self:
        return cls.model_validate(record, from_attributes=True)

    @property
    def features(self) -> str:
        return ", ".join(cause.feature for cause in self.causes)


class IncidentPage(Table):
    incidents: list[Incident]
    next: str | None = Field(description="The `cursor` of the next page.")

    def flat(self) -> Flat:
        names = [name for name in Incident.model_fields if name not in ("causes", "labels")]
        return with_labels([*names, "features"], self.incidents)


class VerdictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    verdict: Verdict


class Evidence(BaseModel):
    """The rows around an incident's start, for its first causes. Matrices are rows by features."""

    features: list[str]
    row: list[int]
    timestamp: list[float]
    score: Column
    observed: list[Column]
    expected: list[Column]
