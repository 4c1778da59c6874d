"""What the service answers. Times are Unix seconds. Fields that a newer service adds are ignored."""

from typing import Any

from msgspec import Struct

Column = list[float | None]


class Scores(Struct, kw_only=True):
    """One entry per row. A score of 1 is the alert threshold; where it is None, `reason` says why."""

    row: list[int]
    timestamp: Column
    score: Column
    pca_error: Column
    autoencoder_error: Column
    anomalous: list[bool]
    reason: list[str | None]


class ScorePage(Scores, kw_only=True):
    next_row: int


class TrialScores(Scores, kw_only=True):
    version: int


class Receipt(Struct):
    """`scores` is there if they were waited for, and came in time."""

    accepted: int
    first_row: int
    scores: Scores | None = None


class BatchResult(Struct):
    stream: str
    status: int
    accepted: int = 0
    first_row: int | None = None
    problem: dict[str, Any] | None = None


class Stream(Struct, kw_only=True):
    name: str
    state: str
    features: list[str]
    rows_accepted: int
    rows_scored: int
    rows_learned: int
    rows_failed: int
    rows_unlearned: int
    warm_up_progress: float
    score: float | None
    open_incidents: int
    version: int | None
    created_at: float
    last_seen_at: float | None
    error: str | None
    labels: dict[str, str]
    settings: dict[str, Any]


class _Page(Struct, kw_only=True):
    row: list[int]
    timestamp: list[float]
    next_row: int


class RowPage(_Page, kw_only=True):
    features: list[str]
    rows: list[Column]


class CodePage(_Page, kw_only=True):
    version: int
    model: str
    codes: list[Column]


class MapPage(CodePage, kw_only=True):
    anomalous: list[bool]


class ExplanationPage(_Page, kw_only=True):
    version: int
    features: list[str]
    observed: list[Column]
    expected: list[Column]
    errors: list[Column]


class Components(Struct, kw_only=True):
    """The PCA of `(X - mean) / scale`."""

    version: int
    rows_learned: int
    features: list[str]
    mean: list[float]
    scale: list[float]
    components: list[list[float]]
    explained_variance: list[float]
    explained_variance_ratio: list[float]
    drift_degrees: float | None
    quality: dict[str, Any]


class Codes(Struct):
    version: int
    codes: list[Column]


class Reconstruction(Struct):
    version: int
    features: list[str]
    rows: list[Column]


class SnapshotSummary(Struct, kw_only=True):
    version: int
    created_at: float
    rows_learned: int
    n_features: int
    n_components: int
    models: list[str]
    bytes: int
    drift_degrees: float | None
    pinned: bool


class Cause(Struct):
    feature: str
    share: float
    observed: float
    expected: float


class Incident(Struct, kw_only=True):
    id: str
    stream: str
    kind: str
    state: str
    first_row: int
    last_row: int
    peak_row: int | None
    peak_score: float | None
    causes: list[Cause]
    opened_at: float
    started_at: float
    last_anomalous_at: float
    resolved_at: float | None
    resolution: str | None
    verdict: str | None
    labels: dict[str, str]


class Evidence(Struct, kw_only=True):
    features: list[str]
    row: list[int]
    timestamp: list[float]
    score: Column
    observed: list[Column]
    expected: list[Column]


class Event(Struct):
    """`type` is opened, updated or resolved. Pass `cursor` to `events` to go on after this one."""

    type: str
    incident: Incident
    cursor: str


class Rule(Struct):
    name: str
    pattern: str
    labels: dict[str, str]
    settings: dict[str, Any]


class Group(Struct, kw_only=True):
    name: str
    labels: dict[str, str]
    features: list[str] | None
    half_life_s: float | None
    shared_features: list[str]
    members: int
    members_omitted: int
    rows_learned: int
    rows_missed: int
    version: int
    updated_at: float | None


class GroupComponents(Struct, kw_only=True):
    """`loadings` is the change of each feature, in its own units, over a standard deviation of a component."""

    version: int
    rows_learned: int
    features: list[str]
    counters: list[str]
    mean: list[float]
    scale: list[float]
    components: list[list[float]]
    loadings: list[list[float]]
    explained_variance: list[float]
    explained_variance_ratio: list[float]


class Difference(Struct):
    feature: str
    observed: float
    peers: float


class Member(Struct, kw_only=True):
    stream: str
    state: str
    labels: dict[str, str]
    codes: list[float]
    unlikeness: float
    unlike: bool
    differences: list[Difference]
    readings: Column | None


class GroupMembers(Struct, kw_only=True):
    version: int
    features: list[str]
    explained_variance_ratio: list[float]
    members: list[Member]


class Groups(Struct):
    groups: list[Group]


class BatchResults(Struct):
    results: list[BatchResult]


class Snapshots(Struct):
    snapshots: list[SnapshotSummary]


class Rules(Struct):
    rules: list[Rule]


class RuleApplied(Struct):
    streams_changed: int
