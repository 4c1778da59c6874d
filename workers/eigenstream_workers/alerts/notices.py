"""What a target is told about an incident, and the words for it."""

import math
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from eigenstream.detection.results import Cause
from eigenstream.evaluation.summary import main_causes
from eigenstream_store.records import IncidentRecord

CAUSES_SHOWN = 5
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TIMES = (-62e9, 253e9)  # about the years 1 to 9999, which is all that a date can say

_HEADLINES = {
    "anomaly": "{} is behaving unusually",
    "drift": "{} has drifted from its baseline",
    "silence": "{} has gone silent",
}
_ENDINGS = {
    "recovered": "{} is back to normal",
    "verdict": "{} was judged normal",
    "accepted": "{} has stayed this way for so long that it now counts as normal",
    "reset": "{} had its model replaced",
    "deleted": "{} was deleted",
    "left": "{} has left",
    "settings": "{} has new settings",
}

Quote = Callable[[str], str]  # makes users' text safe in a target's markup


@dataclass(frozen=True, slots=True)
class Notice:
    type: Literal["opened", "resolved", "test"]
    incident: IncidentRecord
    late: bool
    public_url: str

    @property
    def id(self) -> str:
        """The same for every repeat of this notice."""
        return f"{self.incident.id}-{self.type}"

    @property
    def link(self) -> str:
        page = "" if self.type == "test" else f"#/incidents/{self.incident.id}"
        return f"{self.public_url.rstrip('/')}/{page}"

    @property
    def causes(self) -> tuple[Cause, ...]:
        return main_causes(self.incident.causes, CAUSES_SHOWN)

    def summary(self, quote: Quote = str) -> str:
        stream = quote(self.incident.stream)
        if self.type == "resolved":
            return "Resolved: " + _ENDINGS.get(self.incident.resolution or "", "{}").format(stream)
        prefix = "Test: " if self.type == "test" else "Late: " if self.late else ""
        blamed = f", mostly in {quote(self.causes[0].feature)}" if self.causes else ""
        return prefix + _HEADLINES[self.incident.kind].format(stream) + blamed

    def details(self, quote: Quote = str) -> list[str]:
        """One line for each feature to blame, and one for the time."""
        lines = [f"{quote(cause.feature)}: {_compare(cause)}" for cause in self.causes]
        return [*lines, self._timing()]

    def _timing(self) -> str:
        incident = self.incident
        start, end = incident.started_at, incident.resolved_at
        if end is not None:
            text = f"From {_minute(start)} to {_minute(end)}."
        else:
            text = f"{'No rows since' if incident.kind == 'silence' else 'Since'} {_minute(start)}."
        if incident.peak_score is not None:
            text += f" Peak score {incident.peak_score:.3g}, where 1 is the threshold."
        return text


def trial_notice(stream: str, public_url: str) -> Notice:
    """A made-up incident, for trying a target out."""
    now = time.time()
    incident = IncidentRecord(
        id=f"test{secrets.token_hex(8)}",
        stream=stream,
        generation="",
        number=0,
        kind="anomaly",
        state="open",
        first_row=0,
        last_row=0,
        peak_row=0,
        peak_score=2.5,
        causes=(Cause("temperature", 1.0, 81.5, 64.2),),
        opened_at=now,
        started_at=now,
        last_anomalous_at=now,
    )
    return Notice("test", incident, False, public_url)


def moment(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=min(max(seconds, _TIMES[0]), _TIMES[1]))


def _minute(seconds: float) -> str:
    return f"{moment(seconds):%Y-%m-%d %H:%M} UTC"


def _compare(cause: Cause) -> str:
    """With enough digits to tell the two numbers apart."""
    size, gap = max(abs(cause.observed), abs(cause.expected)), abs(cause.observed - cause.expected)
    digits = min(max(4, 2 + math.ceil(math.log10(size) - math.log10(gap))), 15) if 0 < gap < math.inf else 4
    observed, expected = (_number(each, digits) for each in (cause.observed, cause.expected))
    return f"{observed}, expected {expected} ({cause.share:.0%} of the error)"


def _number(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"
