"""Prometheus metrics. All come from Redis, so any API process reports the whole service."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from eigenstream_service.alert_metrics import alert_metrics
from eigenstream_service.service import Service
from eigenstream_service.stream_metrics import stream_metrics
from eigenstream_store.counters import LATENCY_BUCKETS_S, Series
from eigenstream_store.leases import count_members

# By name in `Totals`.
TOTALS = {
    "rows_accepted": "Rows stored.",
    "rows_scored": "Rows that a worker has been through, including those that got no score.",
    "rows_failed": "Rows that could not be scored.",
    "rows_unlearned": "Rows of blocks that could not be learned.",
    "batches_repeated": "Batches that were not stored again, thanks to their idempotency key.",
}
# By name in `Counters`: the description, and the names of the labels.
COUNTERS = {
    "rows_refused": (
        "Rows refused, by HTTP status. A body that cannot be decoded counts as one.",
        ["status"],
    ),
    "samples_used": ("Samples from receivers that went into rows.", ["source"]),
    "samples_skipped": ("Samples that did not, by reason.", ["source", "reason"]),
    "alerts": (
        "Alerts by outcome: delivered, failed (an attempt, which is repeated), refused (given up), "
        "history (too old to page) or lost (the outbox overflowed).",
        ["target", "outcome"],
    ),
}
HISTOGRAMS = {
    "request_latency": ("From a request to the start of its reply.", ["route"]),
    "scoring_latency": ("From a batch's acceptance to the commit of its scores.", []),
}


@dataclass
class _Collected(Collector):
    metrics: Sequence[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


async def expose(service: Service) -> bytes:
    store = service.store
    counted, totals, room = (
        await store.counters.read(),
        await store.counters.totals(),
        await store.capacity.room(),
    )
    streams = GaugeMetricFamily("eigenstream_streams", "Streams, by state.", labels=["state"])
    counts = await store.streams.count_by_state()
    for state, count in counts.items():
        streams.add_metric([state], count)
    gauges = {
        "queue_rows": ("Rows accepted and not yet scored.", totals.queued_rows),
        "queue_bytes": ("Their size.", totals.counts["queued_bytes"]),
        "queue_age_seconds": ("How long the oldest of them has waited.", totals.oldest_wait_s),
        "workers": ("Workers that are alive.", await count_members(store.connection, "worker")),
        "redis_memory_ratio": (
            "The share of its memory limit that the fullest Redis node uses.",
            room.fullness,
        ),
        "disk_low": ("1 while rows are refused for want of disk space.", room.disk_is_low),
    }
    metrics = [
        *(
            CounterMetricFamily(f"eigenstream_{name}", text, totals.counts[name])
            for name, text in TOTALS.items()
        ),
        *(GaugeMetricFamily(f"eigenstream_{name}", text, value) for name, (text, value) in gauges.items()),
        *_counters(counted),
        *_histograms(counted),
        streams,
        *await alert_metrics(store),
        *await stream_metrics(service, sum(counts.values())),
    ]
    return await service.offload(lambda: generate_latest(_Collected(metrics)))


def _counters(counted: Mapping[Series, float]) -> Iterator[Metric]:
    for name, (text, labels) in COUNTERS.items():
        family = CounterMetricFamily(f"eigenstream_{name}", text, labels=labels)
        for series, amount in sorted(counted.items()):
            if series[0] == name:
                family.add_metric(series[1:], amount)
        yield family


def _histograms(counted: Mapping[Series, float]) -> Iterator[Metric]:
    bounds = [*map(str, LATENCY_BUCKETS_S), "+Inf"]
    for name, (text, labels) in HISTOGRAMS.items():
        family = HistogramMetricFamily(f"eigenstream_{name}_seconds", text, labels=labels)
        for series in sorted({series[:-1] for series in counted if series[0] == name}):
            counts = accumulate(counted.get((*series, str(bucket)), 0) for bucket in range(len(bounds)))
            family.add_metric(series[1:], list(zip(bounds, counts, strict=True)), counted[(*series, "sum")])
        yield family
