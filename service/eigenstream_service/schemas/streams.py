"""Streams and rules."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from eigenstream.detection.results import Cause
from eigenstream.formats.samples.settings import SampleReport
from eigenstream.limits import MAX_STREAM_NAME
from eigenstream_service.tables import Flat, Table
from eigenstream_store.records import IncidentKind, IncidentRecord, StreamState
from eigenstream_store.settings import MAX_LABELS, LabelName, LabelValue, StreamSettings
from eigenstream_store.streams import StreamRecord


class Headline(BaseModel):
    """The open incident that explains a stream's state, with its first four causes."""

    id: str
    kind: IncidentKind
    started_at: float
    causes: Sequence[Cause]

    @classmethod
    def among(cls, incidents: Sequence[IncidentRecord]) -> Self | None:
        if not incidents:
            return None
        first = min(incidents, key=lambda each: ("silence", "anomaly", "drift").index(each.kind))
        return cls(id=first.id, kind=first.kind, started_at=first.started_at, causes=first.causes[:4])


class Stream(BaseModel):
    name: str
    state: StreamState
    features: Sequence[str]
    rows_accepted: int
    rows_scored: int
    rows_learned: int
    rows_failed: int = Field(description="Rows that could not be scored.")
    rows_unlearned: int = Field(description="Rows of blocks that could not be learned.")
    warm_up_progress: float = Field(description="From 0 to 1.")
    score: float | None = Field(description="The latest.")
    sparkline: list[float] = Field(description="The peak score of each five rows, for the latest 240.")
    open_incidents: int
    incident: Headline | None
    version: int | None = Field(description="Of the latest snapshot.")
    created_at: float
    last_seen_at: float | None = Field(description="When the last rows that were scored arrived.")
    error: str | None = Field(description="Why the stream is held, if it is.")
    samples: SampleReport | None = Field(description="What became of its samples, if a receiver feeds it.")
    labels: dict[str, str]
    settings: StreamSettings = Field(description="Those in force, with rules and defaults.")

    @classmethod
    def of(cls, record: StreamRecord) -> Self:
        status, settings, samples = record.status, record.settings, record.fields.get("samples")
        return cls(
            name=record.name,
            state=status.state,
            features=record.features,
            rows_accepted=record.count("rows_accepted"),
            rows_scored=record.count("rows_scored"),
            rows_learned=status.rows_learned,
            rows_failed=status.rows_failed,
            rows_unlearned=status.rows_unlearned,
            warm_up_progress=status.warm_up_progress,
            score=status.score,
            sparkline=status.sparkline,
            open_incidents=len(status.open_incidents),
            incident=Headline.among(status.open_incidents),
            version=status.version or None,
            created_at=record.created_at,
            last_seen_at=status.pace.last_at,
            error=status.error,
            samples=SampleReport.model_validate_json(samples) if samples else None,
            labels=settings.labels,
            settings=settings,
        )


class StreamPage(Table):
    streams: list[Stream]
    next: str | None = Field(description="The `cursor` of the next page.")
    counts: dict[StreamState, int] = Field(description="Of all streams, whatever the filters.")

    def flat(self) -> Flat:
        nested = ("features", "sparkline", "incident", "samples", "labels", "settings")
        return with_labels([name for name in Stream.model_fields if name not in nested], self.streams)


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    pattern: str = Field(
        "*", max_length=MAX_STREAM_NAME, description="For the stream's name, with `*` and `?`."
    )
    labels: Annotated[dict[LabelName, LabelValue], Field(max_length=MAX_LABELS)] = Field(
        default_factory=dict, description="The stream must have all of these."
    )
    settings: StreamSettings

    @field_validator("settings")
    @classmethod
    def _has_no_baseline(cls, settings: StreamSettings) -> StreamSettings:
        if settings.baseline is not None:
            raise ValueError("a baseline is a version of one stream, so set it on that stream")
        return settings


class StoredRule(BaseModel):
    name: str
    pattern: str
    labels: dict[str, str]
    settings: dict[str, Any]


class RuleList(BaseModel):
    rules: list[StoredRule]


class RuleApplied(BaseModel):
    streams_changed: int


def with_labels(names: list[str], items: Sequence[Any]) -> Flat:
    """A table of these attributes, and a column for each label."""
    labels = sorted({label for item in items for label in item.labels})
    rows = ([*(getattr(item, name) for name in names), *map(item.labels.get, labels)] for item in items)
    return [*names, *(f"label:{label}" for label in labels)], rows
