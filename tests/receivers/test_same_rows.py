"""The same readings through each real sender, set up as its page says."""

import json
import os
import time
import tomllib
from contextlib import ExitStack
from unittest.mock import patch

import httpx
import numpy as np
import pytest
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource

from tests.support.monitoring import Mosquitto, Vmagent
from tests.support.mqtt import Bridge, publisher
from tests.support.samples import pasted, rows_of
from tests.support.service import path_of

FEATURES = ["amps", "flow", "heat"]
VALUES = (np.random.default_rng(5).integers(-4000, 4000, (30, 3)) / 8).tolist()
TIMES = [int(time.time()) - 100 + n for n in range(len(VALUES))]
READINGS = [(at, dict(zip(FEATURES, row, strict=True))) for at, row in zip(TIMES, VALUES, strict=True)]


def through_vmagent(service, folder, stack):
    flags = pasted("prometheus", "sh", service.url, token=service.token).split()
    agent = stack.enter_context(
        Vmagent(folder, "", *flags, "-remoteWrite.queues=1", "-remoteWrite.maxRowsPerBlock=7")
    )
    text = "".join(
        f'{name}{{job="pumps",instance="one"}} {value} {at}000\n'
        for at, row in READINGS
        for name, value in row.items()
    )
    httpx.post(f"{agent.url}/api/v1/import/prometheus", content=text, trust_env=False).raise_for_status()


def through_influx_client(service):
    [output] = tomllib.loads(pasted("influx", "toml", service.url, token=service.token))["outputs"][
        "influxdb_v2"
    ]
    points = [
        Point(name).tag("host", "influx-pump").field("value", value).time(at, "s")
        for at, row in READINGS
        for name, value in row.items()
    ]
    with InfluxDBClient(
        output["urls"][0], output["token"], org=output["organization"], enable_gzip=True, timeout=60_000
    ) as client:
        assert client.ping()
        for start in range(0, len(points), 7):
            client.write_api(SYNCHRONOUS).write(output["bucket"], record=points[start : start + 7])


def through_opentelemetry(service):
    variables = dict(
        line.split("=", 1) for line in pasted("opentelemetry", "sh", service.url, token=service.token).split()
    )
    with patch.dict(os.environ, variables):
        reader = PeriodicExportingMetricReader(OTLPMetricExporter(timeout=60), float("inf"))
        provider = MeterProvider([reader], Resource.create())
    gauges = {name: provider.get_meter("pump").create_gauge(name) for name in FEATURES}
    for _, row in READINGS:
        for name, value in row.items():
            gauges[name].set(value)
        provider.force_flush(60_000)
    provider.shutdown()


def through_mosquitto(service, folder, stack):
    broker = stack.enter_context(Mosquitto(folder))
    stack.enter_context(Bridge(broker, service.url, service.token))
    with publisher(broker) as publish:
        for at, row in READINGS:
            publish("plant/objects", json.dumps({"timestamp": at, **row}))
            for name, value in row.items():
                publish(f"plant/values/{name}", str(value))


@pytest.fixture(scope="module")
def api(guarded, tmp_path_factory):
    """All send before any is looked at, so that their first rows wait side by side."""
    folder = tmp_path_factory.mktemp("senders")
    with ExitStack() as stack:
        through_vmagent(guarded, folder, stack)
        through_influx_client(guarded)
        through_opentelemetry(guarded)
        through_mosquitto(guarded, folder, stack)
        guarded.api.push("json-pump", VALUES, FEATURES, TIMES).raise_for_status()
        yield guarded.api


@pytest.mark.parametrize(
    ("stream", "labels", "sets_times"),
    [
        ("json-pump", {}, True),
        ("pumps@one", {"job": "pumps", "instance": "one"}, True),
        ("influx-pump", {"host": "influx-pump"}, True),
        ("checkout@web-1", {"service.name": "checkout", "service.instance.id": "web-1"}, False),
        ("plant.objects", {}, True),
        ("plant.values", {}, False),
    ],
)
def test_the_same_readings_give_the_same_rows(api, stream, labels, sets_times):
    features, values, times = rows_of(api, stream, len(VALUES))
    assert (features, values.tolist()) == (FEATURES, VALUES)
    assert times.tolist() == TIMES if sets_times else (np.diff(times) > 0).all()
    assert api.json(path_of(stream))["labels"] == labels
