"""Groups: their definitions, their pooled components and their members' places."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import asdict
from pydantic import BaseModel, ConfigDict, Field, field_validator

from eigenstream.batch import Floats
from eigenstream.detection.settings import FeatureName
from eigenstream.fleet.peers import UNLIKE_FROM, compare
from eigenstream.fleet.pool import MAX_FEATURES, MAX_MEMBERS, RECENT_ROWS
from eigenstream.fleet.space import Space
from eigenstream_service.schemas.streams import with_labels
from eigenstream_service.tables import Flat, Table
from eigenstream_store.groups import GroupRecord
from eigenstream_store.records import StreamState
from eigenstream_store.settings import MAX_LABELS, LabelName, LabelValue, Seconds
from eigenstream_store.streams import StreamRecord

DIFFERENCES = 3
MAX_READINGS = 16


class GroupDefinition(BaseModel):
    model_config = ConfigDict(extra="forbid")

    labels: dict[LabelName, LabelValue] = Field(
        max_length=MAX_LABELS, description="Streams with all of these are members. `{}` takes every stream."
    )
    features: list[FeatureName] | None = Field(
        None, min_length=1, max_length=MAX_FEATURES, description="By default, those that most members have."
    )
    half_life_s: Seconds | None = Field(
        7 * 86_400.0, description="Seconds after which a row counts half. Null forgets nothing."
    )

    @field_validator("features")
    @classmethod
    def _once_each(cls, features: list[str] | None) -> list[str] | None:
        return features and list(dict.fromkeys(features))


class Group(GroupDefinition):
    name: str
    shared_features: list[str] = Field(description="Those of the components.")
    members: int
    members_omitted: int = Field(description=f"Streams that match, beyond the first {MAX_MEMBERS:,} by name.")
    rows_learned: int
    rows_missed: int = Field(description="Rows that gave way to newer ones before the group had read them.")
    version: int = Field(description="0 until something is learned.")
    updated_at: float | None

    @classmethod
    def of(cls, record: GroupRecord) -> Self:
        return cls(name=record.name, **asdict(record.definition), **asdict(record.status))


class GroupList(Table):
    groups: list[Group]

    def flat(self) -> Flat:
        nested = ("labels", "features", "shared_features", "name")
        return with_labels(
            ["name", *(each for each in Group.model_fields if each not in nested)], self.groups
        )


class GroupComponents(Table):
    """The PCA of `(X - mean) / scale` over the rows of all members, past and present."""

    version: int
    rows_learned: int
    features: Sequence[str]
    counters: Sequence[str] = Field(description="Features that are taken as rates.")
    mean: list[float]
    scale: list[float]
    components: list[list[float]] = Field(description="Components by features, each of length 1.")
    loadings: list[list[float]] = Field(
        description="The change of each feature, in its own units, over one standard deviation of each component."
    )
    explained_variance: list[float]
    explained_variance_ratio: list[float]

    def flat(self) -> Flat:
        rows = (
            [number, ratio, *cells]
            for number, ratio in enumerate(self.explained_variance_ratio)
            for cells in zip(self.features, self.mean, self.loadings[number], strict=True)
        )
        return ["component", "explained_variance_ratio", "feature", "mean", "loading"], rows


class Difference(BaseModel):
    feature: str
    observed: float
    peers: float = Field(description="The mean of the members that are most like this one.")


class Member(BaseModel):
    stream: str
    state: StreamState
    labels: dict[str, str]
    codes: list[float] = Field(description=f"The mean of its last {RECENT_ROWS} rows, along each component.")
    unlikeness: float = Field(description="Its distance from its nearest peers. Up to about 1 is ordinary.")
    unlike: bool = Field(description=f"Whether that is {UNLIKE_FROM:g} or more.")
    differences: list[Difference] = Field(description="The largest first.")
    readings: list[float | None] | None = Field(
        description=f"The same mean in the features' own units, if there are at most {MAX_READINGS}."
    )


class GroupMembers(Table):
    version: int
    features: Sequence[str]
    explained_variance_ratio: list[float]
    members: list[Member] = Field(description="The most unlike first.")

    def flat(self) -> Flat:
        names, rows = with_labels(["stream", "state", "unlikeness", "unlike"], self.members)
        codes = [f"code_{number}" for number in range(len(self.explained_variance_ratio))]
        readings = self.features if len(self.features) <= MAX_READINGS else ()
        return [*names, *codes, "differs_in", *readings], (
            [*row, *each.codes, _first_feature(each.differences), *(each.readings or ())]
            for row, each in zip(rows, self.members, strict=True)
        )


def describe_members(space: Space, records: Sequence[StreamRecord], places: Floats) -> list[Member]:
    comparison = compare(space, places)
    return [
        Member(
            stream=records[row].name,
            state=records[row].status.state,
            labels=records[row].settings.labels,
            codes=comparison.codes[row].tolist(),
            unlikeness=comparison.unlikeness[row],
            unlike=bool(comparison.unlikeness[row] >= UNLIKE_FROM),
            differences=_differences(
                space, places[row], comparison.peer_readings[row], comparison.differences[row]
            ),
            readings=_readings(places[row]),
        )
        for row in np.argsort(-comparison.unlikeness, kind="stable")
    ]


def _differences(space: Space, observed: Floats, peers: Floats, sizes: Floats) -> list[Difference]:
    return [
        Difference(feature=space.features[column], observed=observed[column], peers=peers[column])
        for column in np.argsort(-np.abs(sizes))[:DIFFERENCES]
        if sizes[column]
    ]


def _readings(place: Floats) -> list[Any] | None:
    return [None if np.isnan(each) else each for each in place] if len(place) <= MAX_READINGS else None


def _first_feature(differences: Sequence[Difference]) -> str | None:
    return differences[0].feature if differences else None
