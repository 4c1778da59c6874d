"""Samples a second on one core: from a body as it is sent to what is staged, and from there to rows.

python -m benchmarks.receivers
"""

import gzip
import json
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cramjam
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from benchmarks.tables import print_table
from eigenstream.formats.body import gunzip
from eigenstream.formats.samples.assembly import Assembly
from eigenstream.formats.samples.line_protocol import decode_line_protocol
from eigenstream.formats.samples.mqtt import Message, MessageReader
from eigenstream.formats.samples.otlp import decode_otlp
from eigenstream.formats.samples.plain import decode_plain, encode_plain
from eigenstream.formats.samples.remote_write import Label, WriteRequest, decode_remote_write, unsnappy
from eigenstream.formats.samples.samples import Decoded
from eigenstream.formats.samples.settings import SampleSettings

START, INTERVAL_S, ROUNDS = 1_800_000_000, 20, 20
HOSTS = [f"web-{n}.example.org" for n in range(4)]


@dataclass
class Case:
    name: str
    request: Callable[[int], object]  # for a round of collection
    decode: Callable[..., Decoded]


def series() -> Iterator[tuple[str, dict[str, str]]]:
    """500, with about node_exporter's mix of labels."""
    yield from ((f"node_memory_kind{n}_bytes", {}) for n in range(240))
    yield from ((f"node_disk_kind{n // 6}_total", {"device": f"sd{n % 6}"}) for n in range(180))
    yield from (("node_cpu_seconds_total", {"cpu": str(n // 8), "mode": f"mode{n % 8}"}) for n in range(80))


def remote_write(at: int) -> bytes:
    request = WriteRequest()
    for host in HOSTS:
        for name, labels in series():
            pairs = sorted({"__name__": name, "job": "node", "instance": f"{host}:9100", **labels}.items())
            packed = [Label(name=label, value=value).SerializeToString() for label, value in pairs]
            request.timeseries.add(labels=packed).samples.add(value=random.random(), timestamp=1000 * at)
    return bytes(cramjam.snappy.compress_raw(request.SerializeToString()))


def lines(at: int, fields: int) -> bytes:
    def line(host: str, n: int) -> str:
        values = ",".join(
            f"field_{k}={random.random() if k % 2 == 0 else f'{at + k}i'}" for k in range(fields)
        )
        return f"disk,device=sd{n},host={host} {values} {at * 10**9}\n"

    return gzip.compress("".join(line(host, n) for host in HOSTS for n in range(500 // fields)).encode())


def otlp(at: int) -> ExportMetricsServiceRequest:
    request = ExportMetricsServiceRequest()
    for host in HOSTS:
        resource = request.resource_metrics.add()
        resource.resource.attributes.add(key="host.name").value.string_value = host
        metrics = resource.scope_metrics.add().metrics
        for name, labels in series():
            metric = metrics[-1] if metrics and metrics[-1].name == name else metrics.add(name=name)
            point = metric.gauge.data_points.add(time_unix_nano=at * 10**9, as_double=random.random())
            for key, value in labels.items():
                point.attributes.add(key=key).value.string_value = value
    return request


def objects(at: int) -> list[Message]:
    rows = (
        {"timestamp": at + n / 10} | {f"sensor{k}": random.random() for k in range(10)} for n in range(200)
    )
    return [
        Message(f"plant/{HOSTS[n % 4]}", json.dumps(row).encode(), at, n + 1) for n, row in enumerate(rows)
    ]


def values(at: int) -> list[Message]:
    topics = (f"plant/{host}/sensor{k}" for _ in range(25) for host in HOSTS for k in range(10))
    return [Message(topic, str(random.random()).encode(), at, n + 1) for n, topic in enumerate(topics)]


def through_bridge(messages: list[Message]) -> Decoded:
    """The bridge's decoding and the service's. The MQTT client's own work is not included."""
    decoded, reader = Decoded("json"), MessageReader()
    for message in messages:
        reader.read(message, decoded)
    return decode_plain(encode_plain(decoded))


def influx(body: bytes) -> Decoded:
    return decode_line_protocol(gunzip(body), "ns", START, ("host",), "telegraf")


CASES = [
    Case("Remote write", remote_write, lambda body: decode_remote_write(unsnappy(body))),
    Case("Line protocol, 10 fields a line", lambda at: lines(at, 10), influx),
    Case("Line protocol, 1 field a line", lambda at: lines(at, 1), influx),
    Case(
        "OTLP, protobuf",
        lambda at: otlp(at).SerializeToString(),
        lambda body: decode_otlp(body, is_json=False),
    ),
    Case(
        "OTLP, JSON",
        lambda at: MessageToJson(otlp(at), indent=None).encode(),
        lambda body: decode_otlp(body, is_json=True),
    ),
    Case("MQTT, objects of 10 readings", objects, through_bridge),
    Case("MQTT, one value a message", values, through_bridge),
]


def measure(case: Case) -> tuple[int, float, float]:
    """Samples in a request, and the median rates of decoding and of assembly, by CPU time."""
    states: dict[str, bytes] = {}
    decoding, assembling = [], []
    for at in range(START, START + ROUNDS * INTERVAL_S, INTERVAL_S):
        request, began = case.request(at), time.process_time()
        decoded = case.decode(request)
        staged = {name: samples.pack(decoded.source) for name, samples in decoded.streams.items()}
        decoding.append((halfway := time.process_time()) - began)
        for name, data in staged.items():
            assembly = Assembly(states.get(name, b""), SampleSettings())
            assembly.add(data, at)
            assembly.take_batches(at)
            states[name] = assembly.state()
        assembling.append(time.process_time() - halfway)
    count = sum(map(len, decoded.streams.values()))
    return count, count / sorted(decoding)[ROUNDS // 2], count / sorted(assembling)[ROUNDS // 2]


def main() -> None:
    random.seed(0)
    rows = [[case.name, *(f"{round(each, -3):,.0f}" for each in measure(case))] for case in CASES]
    print_table("Samples a second on one core", ["Receiver", "In a request", "Decoded", "Assembled"], rows)


if __name__ == "__main__":
    main()
