"""What is stored as JSON. Times are Unix seconds."""

from typing import Literal

from msgspec import Struct, field

from eigenstream.detection.results import Cause, Verdict

StreamState = Literal["warming_up", "normal", "anomalous", "silent"]
IncidentState = Literal["open", "resolved"]
IncidentKind = Literal["anomaly", "drift", "silence"]
EventType = Literal["opened", "updated", "resolved"]


class IncidentRecord(Struct, kw_only=True):
    id: str
    stream: str
    generation: str
    number: int | None  # the detector's; None for silence
    kind: IncidentKind
    state: IncidentState
    first_row: int
    last_row: int
    peak_row: int | None = None
    peak_score: float | None = None
    causes: tuple[Cause, ...] = ()
    opened_at: float  # by the service's clock; the other times are the sender's, or else those of arrival
    started_at: float
    last_anomalous_at: float
    resolved_at: float | None = None
    resolution: str | None = None
    verdict: Verdict | None = None
    history: bool = False  # its last anomalous row was sent as old data
    labels: dict[str, str] = field(default_factory=dict)


class VerdictOrder(Struct):
    incident: str
    number: int | None
    verdict: Verdict


class SnapshotSummary(Struct):
    version: int
    created_at: float
    rows_learned: int
    n_features: int
    n_components: int
    models: list[str]
    bytes: int
    drift_degrees: float | None  # from the version before
    pinned: bool = False


class Pace(Struct):
    """How regularly a stream's batches arrive."""

    last_at: float | None = None
    usual_gap_s: float = 0.0
    live_since: float | None = None  # the start of the present run of live arrivals
    live_since_timestamp: float | None = None  # the sender's time then
    live_arrivals: int = 0
    live_rows: int = 0


class Status(Struct):
    """The worker's view of a stream, written with every commit."""

    state: StreamState = "warming_up"
    warm_up_progress: float = 0.0
    rows_learned: int = 0
    rows_failed: int = 0  # could not be scored
    rows_unlearned: int = 0  # could not be learned
    score: float | None = None
    sparkline: list[float] = field(default_factory=list)
    recent_peaks: dict[int, float] = field(default_factory=dict)  # by the start of a ten-second span
    version: int = 0  # of the latest snapshot
    snapshot_revision: int = -1  # the detector's, when that was taken
    snapshot_at: float = 0.0
    pace: Pace = field(default_factory=Pace)
    open_incidents: list[IncidentRecord] = field(default_factory=list)
    next_incident_number: int = 0
    last_incident_row: int = -1
    error: str | None = None

    def minute_peak(self, now: float) -> float | None:
        """The highest score of about the last minute."""
        return max((peak for start, peak in self.recent_peaks.items() if start > now - 70), default=None)
