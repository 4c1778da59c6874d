"""Whether an incident is news, late news, or history that somebody has loaded."""

from typing import Literal

from eigenstream_store.records import IncidentRecord, Pace
from eigenstream_store.streams import Streams

LATE_AFTER_S = 300
HISTORY_AFTER_S = 24 * 3600
MIN_STEADY_S = 60  # of live sending, before a clock is taken to be wrong

Timeliness = Literal["fresh", "late", "history"]


async def judge(incident: IncidentRecord, streams: Streams, now: float) -> Timeliness:
    """The age of the data is taken at its arrival, so that a long outage of a target makes nothing history."""
    if incident.history:
        return "history"
    age_s = incident.opened_at - incident.last_anomalous_at
    if age_s > LATE_AFTER_S and (stream := await streams.find(incident.stream)):
        age_s -= clock_lag(stream.status.pace, age_s)
    if age_s > HISTORY_AFTER_S:
        return "history"
    return "late" if now - incident.opened_at + age_s > LATE_AFTER_S else "fresh"


def clock_lag(pace: Pace, age_s: float) -> float:
    """How far the sender's clock is behind, if that explains this age, or else 0.

    A device that boots in 1970 must still page. Unlike an upload, it stays behind by a steady amount.
    """
    if pace.last_at is None or pace.live_since is None or pace.live_since_timestamp is None:
        return 0
    steady_s, lag_s = pace.last_at - pace.live_since, pace.live_since - pace.live_since_timestamp
    explains = steady_s >= MIN_STEADY_S and age_s - lag_s < min(steady_s / 2, HISTORY_AFTER_S)
    return min(lag_s, age_s) if explains and lag_s > 0 else 0
