"""Learns a stream's pace from arrival times, and says when it is overdue."""

from eigenstream_store.records import Pace
from eigenstream_store.settings import StreamSettings

MIN_SILENCE_S = 30
USUAL_GAPS = 5  # a stream is silent after this many of its usual gaps
MIN_ARRIVALS, MIN_LIVE_S = 5, 10  # before a stream has a pace at all
FORGET_AFTER_GAPS = 200  # the half-life of a long gap, in gaps of its own length
GRACE_S = 600  # at most this long is added for senders to come back after the service was away
UPLOAD_ROWS_PER_S = 2000  # rows without timestamps that come faster than this are taken for an upload


def note_arrival(pace: Pace, arrived_at: float, timestamp: float | None, rows: int) -> None:
    """Take in one batch; `timestamp` is the sender's, of its last row."""
    gap = max(0.0, arrived_at - pace.last_at) if pace.last_at is not None else 0.0
    pace.last_at = arrived_at
    if pace.live_since is None or _is_upload(pace, arrived_at - pace.live_since, timestamp):
        pace.live_since, pace.live_since_timestamp = arrived_at, timestamp
        pace.live_arrivals = pace.live_rows = 0
    elif _is_live(pace):
        # The longest recent gap, so that a sender that flushes in bursts is judged by the pause between
        # them. One outage at most doubles it.
        usual = pace.usual_gap_s * 0.5 ** (gap / (FORGET_AFTER_GAPS * pace.usual_gap_s or 1))
        pace.usual_gap_s = max(usual, min(gap, max(2 * usual, MIN_SILENCE_S)))
    else:
        pace.usual_gap_s = max(pace.usual_gap_s, gap)
    if timestamp is not None:
        earlier = pace.live_since_timestamp
        pace.live_since_timestamp = timestamp if earlier is None else min(earlier, timestamp)
    pace.live_arrivals += 1
    pace.live_rows += rows


def note_departure(pace: Pace) -> None:
    """The sender is known to have gone. If it comes back, its pace is learned anew."""
    pace.live_since, pace.usual_gap_s = None, 0.0
    pace.live_arrivals = pace.live_rows = 0


def silent_at(pace: Pace, settings: StreamSettings, listening_since: float) -> float | None:
    """When the stream counts as silent, if ever."""
    if pace.last_at is None or pace.live_since is None or settings.silence_after is None:
        return None
    if settings.silence_after != "auto":
        patience = settings.silence_after
    elif _is_live(pace) and settings.expire_after is None:
        patience = max(MIN_SILENCE_S, USUAL_GAPS * pace.usual_gap_s)
    else:
        return None
    time = overdue_at(pace.last_at, patience, listening_since)
    for window in sorted(settings.maintenance, key=lambda window: window.start):
        if window.start <= time < window.end + patience:
            time = window.end + patience
    return time


def overdue_at(last_at: float, patience_s: float, listening_since: float) -> float:
    """A sender is not blamed for time in which the service was away."""
    return max(last_at + patience_s, listening_since + min(patience_s, GRACE_S))


def _is_upload(pace: Pace, elapsed_s: float, timestamp: float | None) -> bool:
    """Old data runs through the sender's time much faster than the clock does."""
    if timestamp is None or pace.live_since_timestamp is None:
        return pace.live_rows > UPLOAD_ROWS_PER_S * (elapsed_s + 1)
    return timestamp - pace.live_since_timestamp > 2 * elapsed_s + 5


def _is_live(pace: Pace) -> bool:
    if pace.last_at is None or pace.live_since is None:
        return False
    return pace.live_arrivals >= MIN_ARRIVALS and pace.last_at - pace.live_since >= MIN_LIVE_S
