"""A backtest in words, for the terminal and the report alike."""

import math
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from statistics import fmean
from typing import TYPE_CHECKING

from eigenstream.detection.results import Cause, Incident
from eigenstream.evaluation.measures import AlertCounts, RowCounts

if TYPE_CHECKING:  # the notifier has no use for a detector
    from eigenstream.evaluation.backtest import Outcome

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ENDINGS = {None: "still open", "accepted": "accepted as the new normal"}
MINOR_SHARE = 0.05
NOTHING_SCORED = "Nothing was scored, so this says nothing about health. Warming up may need more rows."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def moment(seconds: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return (EPOCH + timedelta(seconds=seconds)).strftime(form)


def reading(value: float, apart_from: float = 0.0) -> str:
    """Four digits, or as many more as it takes to show how far it is from another value."""
    gap = abs(value - apart_from)
    digits = 2 + math.ceil(math.log10(max(abs(value) / gap, 100))) if gap else 4
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:,.{min(digits, 15)}g}"


def extent(incident: Incident) -> str:
    if incident.first_row == incident.last_row:
        return f"row {incident.first_row:,}"
    return f"rows {incident.first_row:,} to {incident.last_row:,}"


def period(incident: Incident) -> str:
    if incident.started_at is None or incident.last_anomalous_at is None:
        return ""
    start, end = moment(incident.started_at), moment(incident.last_anomalous_at)
    return f"{start} UTC" if start == end else f"{start} to {end.removeprefix(start[:11])} UTC"


def ending(incident: Incident) -> str:
    return ENDINGS.get(incident.resolution) or str(incident.resolution)


def main_causes(causes: tuple[Cause, ...], most: int = 3) -> tuple[Cause, ...]:
    """The first, and those of the next whose share is worth a reader's time."""
    return causes[:1] + tuple(cause for cause in causes[1:most] if cause.share >= MINOR_SHARE)


def evidence(cause: Cause) -> str:
    observed, expected = reading(cause.observed, cause.expected), reading(cause.expected, cause.observed)
    return f"was {observed}, expected {expected}"


def measures(outcomes: Collection[Outcome]) -> list[tuple[str, str, str]]:
    """The name, figure and detail of each measure, pooled over the streams. Empty without labels."""
    judged = [(outcome.tally, outcome.incidents.values()) for outcome in outcomes if outcome.tally]
    if not judged:
        return []
    alerts = sum((tally.alert_counts(incidents) for tally, incidents in judged), AlertCounts())
    rows = sum((tally.row_counts for tally, _ in judged), RowCounts())
    if not alerts.events:
        return [("False alarms", f"{alerts.incidents:,}", "no judged row is labelled anomalous")]
    area = fmean(tally.auc_pr for tally, _ in judged if len(tally.events))
    found = f"{alerts.events_found:,} of {counted(alerts.events, 'event')} found"
    useful = f"{alerts.useful_incidents:,} of {counted(alerts.incidents, 'incident')} useful"
    delay = counted(round(alerts.median_delay), "row") if alerts.delays else "none"
    rates = f"{rows.false_alarm_rate:.1%} false alarms, {rows.missed_alarm_rate:.1%} missed"
    return [
        ("AUC-PR", f"{area:.3f}", f"{1 - alerts.normal_rows / sum(t.rows for t, _ in judged):.3f} by chance"),
        ("Alert F1", f"{alerts.f1:.3f}", f"{found}, {useful}"),
        ("Median delay", delay, "from an event's start to its incident's"),
        ("Row F1", f"{rows.f1:.3f}", rates),
    ]


def lines(outcomes: Collection[Outcome]) -> Iterator[str]:
    for outcome in outcomes:
        totals = f"{counted(outcome.rows, 'row')}, {outcome.rows_scored:,} scored"
        name = "" if outcome.name is None else f"{outcome.name}: "
        yield f"{name}{totals}, {counted(len(outcome.incidents), 'incident')}."
        if not outcome.rows_scored:
            yield f"  {NOTHING_SCORED}"
        for incident in outcome.incidents.values():
            facts = [
                period(incident),
                extent(incident),
                f"peak score {incident.peak_score:,.1f}",
                ending(incident),
            ]
            yield f"  {incident.kind.title()} {incident.number}: {', '.join(filter(None, facts))}"
            for cause in main_causes(incident.causes):
                yield f"    {cause.share:4.0%} {cause.feature} {evidence(cause)}"
    for name, figure, detail in measures(outcomes):
        yield f"{name:13} {figure}  ({detail})"
