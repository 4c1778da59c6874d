"""What a user can decide about a stream's samples, and what they are told about them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from eigenstream.limits import MAX_FEATURE_NAME

Source = Literal["prometheus", "influx", "otlp", "json"]
Skip = Literal[
    "excluded",  # by a rule or by default
    "repeated",
    "late",  # its row was made already
    "future",  # its time is far ahead of the service's clock
    "histogram",  # or a summary's quantile
    "text",
    "infinite",
    "malformed",
    "no_stream",  # nothing says whose it is
    "too_many_series",
    "refused",  # its stream could not be created
    "failed",  # a fault of ours, which the worker's log describes
]
Patterns = Annotated[
    tuple[Annotated[str, StringConstraints(min_length=1, max_length=MAX_FEATURE_NAME)], ...],
    Field(max_length=200),
]


class SampleSettings(BaseModel):
    """A pattern may hold `*`. It fits a series by its whole name or by the part before `{`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    include: Patterns = Field((), description="Use only these series, even if they are left out by default.")
    exclude: Patterns = Field((), description="Leave out these series as well.")
    wait: Annotated[float, Field(ge=0.1, le=3600)] | None = Field(
        None,
        description="Seconds that a row waits for a sample that is due. By default 15, or one and a half "
        "times the stream's interval if that is longer.",
    )


class SampleReport(BaseModel):
    """What became of a stream's samples."""

    source: Source = "json"
    used: int = Field(0, description="Samples that went into rows.")
    waiting: int = Field(0, description="Samples of rows that are not whole yet.")
    skipped: dict[Skip, int] = Field(default_factory=dict, description="Samples not used, by reason.")
    examples: dict[Skip, str] = Field(default_factory=dict, description="A recent one for each reason.")
