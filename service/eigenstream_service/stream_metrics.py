"""The metrics of single streams. Under the cap on series, the worst streams and the vital figures come first."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterable, Iterator

import numpy as np
from prometheus_client.core import GaugeMetricFamily, Metric

from eigenstream_service.history import batch_for
from eigenstream_service.service import Service
from eigenstream_store.errors import ConflictError, NotFoundError
from eigenstream_store.streams import StreamFilter, StreamRecord

GAUGES = {
    "score": "The latest score. 1 is the alert threshold.",
    "peak_score": "The highest score of the last minute.",
    "open_incidents": "Incidents that are open.",
    "held": "1 while the stream cannot go on; GET /v1/streams/{stream} says why.",
    "info": "Always 1. Carries the stream's labels, each as label_NAME.",
    "code": "The latest row along each of the first principal components.",
    "explained_variance_ratio": "The share of variance along each of the first principal components.",
    "loading": "The largest loadings of the first principal components.",
}
VITAL_SERIES = 4  # per stream, at most
COMPONENTS, LOADINGS = 3, 3
MAX_DETAILED_STREAMS = 1000  # the first by name, so that their charts have no gaps
STREAMS_AT_ONCE = 50

Sample = tuple[str, dict[str, str], float]


async def stream_metrics(service: Service, total: int) -> list[Metric]:
    streams, room = service.store.streams, service.config.max_series
    names = await streams.worst(StreamFilter(), room // VITAL_SERIES) if room >= VITAL_SERIES else []
    families = {name: GaugeMetricFamily(f"eigenstream_stream_{name}", text) for name, text in GAUGES.items()}

    def add(record: StreamRecord, samples: Iterable[Sample]) -> None:
        nonlocal room
        for name, labels, value in samples:
            families[name].add_sample(families[name].name, {"stream": record.name, **labels}, value)
            room -= 1

    async for records in _in_groups(service, names):
        for record in records:
            add(record, _vital(record, time.time()))
    detailed = min(MAX_DETAILED_STREAMS, room // (COMPONENTS * (LOADINGS + 2)))
    async for records in _in_groups(service, sorted(names)[:detailed]):
        for record, samples in zip(
            records, await asyncio.gather(*(_detail(service, each) for each in records)), strict=True
        ):
            add(record, samples)
    text = "Streams that are left out here, to stay under --max-series."
    return [
        *families.values(),
        GaugeMetricFamily("eigenstream_streams_omitted", text, max(0, total - len(names))),
    ]


async def _in_groups(service: Service, names: list[str]) -> AsyncIterator[list[StreamRecord]]:
    """A few at a time, so that other requests get their turn during a scrape."""
    for start in range(0, len(names), STREAMS_AT_ONCE):
        yield await service.store.streams.get_many(names[start : start + STREAMS_AT_ONCE])


def _vital(record: StreamRecord, now: float) -> Iterator[Sample]:
    status = record.status
    yield "open_incidents", {}, len(status.open_incidents)
    if status.error:
        yield "held", {}, 1
    elif status.score is not None:
        yield "score", {}, status.score
    if (peak := status.minute_peak(now)) is not None:
        yield "peak_score", {}, peak
    if labels := record.settings.labels:
        yield (
            "info",
            {"label_" + re.sub(r"\W", "_", name, flags=re.ASCII): value for name, value in labels.items()},
            1,
        )


async def _detail(service: Service, record: StreamRecord) -> list[Sample]:
    try:
        snapshot = (await service.shelf.open(record)).snapshot
    except ConflictError, NotFoundError:  # still warming up, or just replaced
        return []
    rows = record.count("rows_scored")
    span = await service.store.log.rows(record.name, max(0, rows - 2), rows)  # two, for the rates of counters
    codes = snapshot.transform(batch_for(snapshot, span.batch))[-1].tolist() if len(span.batch) else []
    samples: list[Sample] = [
        ("code", {"component": str(n)}, code) for n, code in enumerate(codes[:COMPONENTS])
    ]
    for number, loadings in enumerate(snapshot.components[:COMPONENTS]):
        labels = {"component": str(number)}
        samples.append(("explained_variance_ratio", labels, float(snapshot.explained_variance_ratio[number])))
        for column in np.argsort(-np.abs(loadings))[:LOADINGS]:
            samples.append(
                ("loading", labels | {"feature": snapshot.features[column]}, float(loadings[column]))
            )
    return samples
