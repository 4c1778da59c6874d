"""A stream's settings: the detector's, and those that only the service acts on."""

from functools import lru_cache
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from eigenstream.detection.settings import Settings
from eigenstream.formats.samples.settings import SampleSettings
from eigenstream.limits import MAX_STREAM_NAME

MAX_LABELS = 64

LabelName = Annotated[str, StringConstraints(min_length=1, max_length=128)]
LabelValue = Annotated[str, StringConstraints(max_length=512)]
Seconds = Annotated[float, Field(ge=1, le=1e9)]
Version = Annotated[int, Field(ge=1, le=2**53)]


class SnapshotReference(BaseModel):
    model_config = ConfigDict(extra="forbid")

    stream: Annotated[str, StringConstraints(min_length=1, max_length=MAX_STREAM_NAME)]
    version: Version


class StreamSettings(Settings):
    labels: dict[LabelName, LabelValue] = Field(
        default_factory=dict,
        max_length=MAX_LABELS,
        description="Free text to filter by. Incidents, alerts and metrics carry it.",
    )
    silence_after: Seconds | Literal["auto"] | None = Field(
        "auto",
        description="Seconds without rows that open a `silence` incident. `auto` judges by the stream's own "
        "pace, and null turns it off.",
    )
    expire_after: Seconds | None = Field(
        None,
        description="Seconds without rows after which the stream is deleted, with its model. Such a stream is "
        "expected to end, so with `silence_after` on `auto` it is never silent.",
    )

    start_from: SnapshotReference | None = Field(
        None, description="A snapshot to begin with, in place of a warm-up. A rule keeps a copy of it."
    )
    baseline: Version | None = Field(
        None,
        description="The version of a healthy snapshot of this stream. It is pinned for you, and slow departure "
        "from it opens a `drift` incident.",
    )
    samples: SampleSettings = Field(
        default_factory=SampleSettings,
        description="Which series from Prometheus, Influx, OTLP or MQTT become features.",
    )

    def for_detector(self) -> Settings:
        return Settings.model_validate(
            self.model_dump(include=set(Settings.model_fields), exclude_unset=True)
        )


@lru_cache(maxsize=1024)
def parse_settings(document: bytes) -> StreamSettings:
    """Streams with the same settings share one object, so it must not be changed."""
    return StreamSettings.model_validate_json(document)
