"""The metrics of alert delivery that are not counters."""

from prometheus_client.core import GaugeMetricFamily, Metric

from eigenstream_store.leases import count_members
from eigenstream_store.outbox import ROLE, Outbox
from eigenstream_store.store import Store


async def alert_metrics(store: Store) -> list[Metric]:
    backlog = GaugeMetricFamily(
        "eigenstream_alert_backlog", "Changes of incidents that wait for an alert target.", labels=["target"]
    )
    for target, count in sorted((await Outbox(store.connection).backlog()).items()):
        backlog.add_metric([target], count)
    alive = await count_members(store.connection, ROLE)
    return [backlog, GaugeMetricFamily("eigenstream_notifiers", "Notifiers that are alive.", alive)]
