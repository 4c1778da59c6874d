"""Alertmanager's `POST /api/v2/alerts`. Labels are an alert's identity, so what changes goes in annotations."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import httpx
import msgspec

from eigenstream_workers.alerts.notices import Notice, moment
from eigenstream_workers.alerts.targets import Post, Seconds, Target

PATH = "/api/v2/alerts"
EXPIRES_AFTER_S = 240  # unless it is repeated
CLOCK_MARGIN_S = 1  # an end that is still to come by Alertmanager's clock does not resolve the alert


class Alertmanager(Target, kw_only=True):
    """It tells nobody of an alert that ends before its group is next sent, so a short one is held for a while.

    The defaults outlast its own: a `group_wait` of 30 s, and a `group_interval` of 5 minutes.
    """

    needs_reminders: ClassVar[bool] = True

    add_labels: dict[str, str] = msgspec.field(default_factory=dict)
    hold_s: Seconds = 45
    late_hold_s: Seconds = 360

    def least_firing_s(self, late: bool) -> float:
        return self.late_hold_s if late else self.hold_s

    def compose(self, notices: Sequence[Notice], now: float) -> Post:
        url = httpx.URL(self.url)
        url = url.copy_with(path=url.path.rstrip("/").removesuffix(PATH) + PATH)
        return Post(url, msgspec.json.encode([self._alert(notice, now) for notice in notices]), self.headers)

    def _alert(self, notice: Notice, now: float) -> dict[str, Any]:
        incident, past = notice.incident, now - CLOCK_MARGIN_S
        annotations = {"summary": notice.summary(), "description": "\n".join(notice.details())}
        if incident.peak_score is not None:
            annotations["features"] = ", ".join(cause.feature for cause in notice.causes)
            annotations["peak_score"] = f"{incident.peak_score:.3g}"
        return {
            "labels": self._labels(notice),
            "annotations": annotations,
            "startsAt": moment(min(incident.started_at if notice.late else now, incident.opened_at, past)),
            "endsAt": moment(past if notice.type == "resolved" else now + EXPIRES_AFTER_S),
            "generatorURL": notice.link,
        }

    def _labels(self, notice: Notice) -> dict[str, str]:
        incident = notice.incident
        ours = {
            "alertname": "Eigenstream" + ("test" if notice.type == "test" else incident.kind).title(),
            "stream": incident.stream,
            "incident": incident.id,
            "late": "true" if notice.late else "",
        }
        labels = _join(_join(ours, self.add_labels), incident.labels)
        return {name: value for name, value in labels.items() if value}


def _join(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    """Names are made legal, and one that is taken gets the prefix that Prometheus would give it."""
    labels = dict(first)
    for given, value in sorted(second.items()):
        name = re.sub(r"\W|^(?=\d|$)", "_", given, flags=re.ASCII)
        while name in labels:
            name = f"exported_{name}"
        labels[name] = value
    return labels
