"""What an operator can set on a stream. Imports neither scikit-learn nor torch."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from eigenstream.formats.timestamps import parse_timestamps
from eigenstream.limits import MAX_FEATURE_NAME
from eigenstream.models.options import Share, Solver
from eigenstream.models.registry import STREAM_LIMITS, ModelSettings

FeatureName = Annotated[str, Field(min_length=1, max_length=MAX_FEATURE_NAME)]
Components = Annotated[int, Field(ge=1, le=STREAM_LIMITS["n_components"])]


def _seconds(moment: object) -> object:
    times = parse_timestamps([moment]) if isinstance(moment, str | datetime | int | float) else None
    return moment if times is None else float(times[0])


Moment = Annotated[float, BeforeValidator(_seconds)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class FeatureRule(_Strict):
    """How one feature, or each that matches a pattern, is treated."""

    ignore: bool = Field(False, description="Leave it out of the models and the score.")
    min_deviation: float = Field(0.0, ge=0, description="Smaller deviations, in its own units, do not count.")
    direction: Literal["both", "up", "down"] = Field("both", description="Which deviations count.")
    counter: bool | None = Field(None, description="Whether it is a cumulative counter; null to recognise.")


class ActiveWhen(_Strict):
    """The condition under which a machine runs. Other rows are neither scored nor learned."""

    feature: FeatureName = Field(description="The feature that tells.")
    min: float | None = Field(None, description="It runs at or above this reading.")
    max: float | None = Field(None, description="It runs at or below this reading.")
    settle_seconds: float = Field(0.0, ge=0, description="Time to wait after a start, by row timestamps.")
    settle_rows: int = Field(5, ge=0, le=10**9, description="Rows to wait after a start.")

    @model_validator(mode="after")
    def _has_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class Window(_Strict):
    """A stretch of time, from `start` up to `end`."""

    start: Moment = Field(description="Unix time or ISO 8601.")
    end: Moment = Field(description="Unix time or ISO 8601.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end <= self.start:
            raise ValueError("end must come after start")
        return self


class Settings(_Strict):
    """A detector's settings. The defaults are the ones that are benchmarked."""

    sensitivity: float = Field(1.0, ge=0.1, le=10, description="Above 1 pages sooner, below 1 less often.")
    accept_after: float | None = Field(
        86_400.0,
        gt=0,
        description="Seconds of the stream's time after which an incident with no verdict becomes the new "
        "normal; a row without a timestamp counts as 60. Null for never.",
    )
    learning: bool = Field(True, description="False freezes the models. Rows are still scored.")
    half_life_rows: float | None = Field(
        20_000.0, ge=10, description="Rows after which a row counts half. Null forgets nothing."
    )
    robust: bool = Field(True, description="Keep wild readings and open incidents out of the models.")
    detect_counters: bool = Field(True, description="Recognise cumulative counters, and use their rates.")
    n_components: Components | Share | None = Field(
        None, description="PCA components to serve: a count, or a share of the variance (by default 0.95)."
    )
    solver: Solver = Field(
        "auto", description="`full` is exact; `auto` is `full` up to 128 features and `randomized` beyond."
    )
    use_autoencoder: bool = Field(True, description="False neither trains nor scores with the autoencoder.")
    models: ModelSettings = Field(ModelSettings(), description="Options of the models, and optional ones.")
    feature_rules: dict[FeatureName, FeatureRule] = Field(
        {}, max_length=1000, description="By feature name, or by a pattern with `*`."
    )
    active_when: ActiveWhen | None = Field(None, description="When the machine runs; by default always.")
    maintenance: tuple[Window, ...] = Field(
        (), max_length=1000, description="Rows dated within these are neither scored nor learned."
    )

    @property
    def pca_components(self) -> int | float:
        return self.n_components or (self.models.pca and self.models.pca.n_components) or 0.95

    @property
    def pca_solver(self) -> Solver:
        return self.models.pca.solver if self.solver == "auto" and self.models.pca else self.solver
