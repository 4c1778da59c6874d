"""Samples a second on one core: from a body as it is sent to what is staged, and from there to rows.

python -m benchmarks.receivers
"""

import gzip
import json
import random
import statistics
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
SIZES = (10, 500, 5000)  # samples of each host in a request
HOSTS = [f"web-{n}.example.org" for n in range(4)]


@dataclass
class Case:
    name: str
    request: Callable[[int, int], object]  # for a round of collection, with so many samples of each host
    decode: Callable[..., Decoded]


def series(count: int) -> Iterator[tuple[str, dict[str, str]]]:
    """With about node_exporter's mix of labels."""
    disks, cpus = count * 36 // 100, count * 16 // 100
    yield from ((f"node_memory_kind{n}_bytes", {}) for n in range(count - disks - cpus))
    yield from ((f"node_disk_kind{n // 6}_total", {"device": f"sd{n % 6}"}) for n in range(disks))
    yield from (("node_cpu_seconds_total", {"cpu": str(n // 8), "mode": f"mode{n % 8}"}) for n in range(cpus))


def remote_write(at: int, count: int) -> bytes:
    request = WriteRequest()
    for host in HOSTS:
        for name, labels in series(count):
            pairs = sorted({"__name__": name, "job": "node", "instance": f"{host}:9100", **labels}.items())
            packed = [Label(name=label, value=value).SerializeToString() for label, value in pairs]
            request.timeseries.add(labels=packed).samples.add(value=random.random(), timestamp=1000 * at)
    return bytes(cramjam.snappy.compress_raw(request.SerializeToString()))


def lines(at: int, count: int, fields: int) -> bytes:
    def line(host: str, n: int) -> str:
        values = ",".join(
            f"field_{k}={random.random() if k % 2 == 0 else f'{at + k}i'}" for k in range(fields)
        )
        return f"disk,device=sd{n},host={host} {values} {at * 10**9}\n"

    return gzip.compress("".join(line(host, n) for host in HOSTS for n in range(count // fields)).encode())


def otlp(at: int, count: int) -> ExportMetricsServiceRequest:
    request = ExportMetricsServiceRequest()
    for host in HOSTS:
        resource = request.resource_metrics.add()
        resource.resource.attributes.add(key="host.name").value.string_value = host
        metrics = resource.scope_metrics.add().metrics
        for name, labels in series(count):
            metric = metrics[-1] if metrics and metrics[-1].name == name else metrics.add(name=name)
            point = metric.gauge.data_points.add(time_unix_nano=at * 10**9, as_double=random.random())
            for key, value in labels.items():
                point.attributes.add(key=key).value.string_value = value
    return request


def objects(at: int, count: int) -> list[Message]:
    rows = (
        {"timestamp": at + n / count} | {f"sensor{k}": random.random() for k in range(10)}
        for n in range(len(HOSTS) * count // 10)
    )
    return [
        Message(f"plant/{HOSTS[n % 4]}", json.dumps(row).encode(), at, n + 1) for n, row in enumerate(rows)
    ]


def values(at: int, count: int) -> list[Message]:
    topics = (f"plant/{host}/sensor{k}" for _ in range(count // 10) for host in HOSTS for k in range(10))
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
    Case("Line protocol, 10 fields a line", lambda at, count: lines(at, count, 10), influx),
    Case("Line protocol, 1 field a line", lambda at, count: lines(at, count, 1), influx),
    Case(
        "OTLP, protobuf",
        lambda at, count: otlp(at, count).SerializeToString(),
        lambda body: decode_otlp(body, is_json=False),
    ),
    Case(
        "OTLP, JSON",
        lambda at, count: MessageToJson(otlp(at, count), indent=None).encode(),
        lambda body: decode_otlp(body, is_json=True),
    ),
    Case("MQTT, objects of 10 readings", objects, through_bridge),
    Case("MQTT, one value a message", values, through_bridge),
]


def measure(case: Case, count: int) -> str:
    """The median rates of decoding and of assembly, by CPU time."""
    states: dict[str, bytes] = {}
    decoding, assembling = [], []
    for at in range(START, START + ROUNDS * INTERVAL_S, INTERVAL_S):
        request, began = case.request(at, count), time.process_time()
        decoded = case.decode(request)
        staged = {name: samples.pack(decoded.source) for name, samples in decoded.streams.items()}
        decoding.append((halfway := time.process_time()) - began)
        for name, data in staged.items():
            assembly = Assembly(states.get(name, b""), SampleSettings())
            assembly.add(data, at)
            assembly.take_batches(at)
            states[name] = assembly.state()
        assembling.append(time.process_time() - halfway)
    samples = sum(map(len, decoded.streams.values()))
    return " / ".join(f"{samples / statistics.median(each) / 1000:,.0f}" for each in (decoding, assembling))


def main() -> None:
    random.seed(0)
    rows = [[case.name, *(measure(case, count) for count in SIZES)] for case in CASES]
    columns = [f"{len(HOSTS) * count:,} in a request" for count in SIZES]
    print_table("Thousands of samples a second on one core, decoded / joined", ["Receiver", *columns], rows)


if __name__ == "__main__":
    main()
