import json
import math
from contextlib import suppress

import cramjam
import pytest
from google.protobuf.json_format import MessageToJson, ParseDict
from hypothesis import given
from hypothesis import strategies as st
from influxdb_client import Point
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from eigenstream.errors import InputError, LimitError
from eigenstream.formats.checks import check_features
from eigenstream.formats.samples.line_protocol import decode_line_protocol
from eigenstream.formats.samples.mqtt import Message, MessageReader
from eigenstream.formats.samples.names import feature_name, stream_name
from eigenstream.formats.samples.otlp import decode_otlp
from eigenstream.formats.samples.plain import decode_plain, encode_plain
from eigenstream.formats.samples.remote_write import decode_remote_write, unsnappy
from eigenstream.formats.samples.samples import ENDED, Decoded
from eigenstream_service.names import check_name
from tests.support.samples import STALE, remote_write

NOW = 1_800_000_000.0


def readings(decoded):
    return {name: dict(zip(each.series, each.values, strict=True)) for name, each in decoded.streams.items()}


def lines(text, precision="ns", tags=("host",)):
    return decode_line_protocol(
        text if isinstance(text, bytes) else text.encode(), precision, NOW, tags, "db"
    )


def messages(*pairs, **options):
    decoded, reader = Decoded("json"), MessageReader(**options)
    for topic, payload in pairs:
        reader.read(Message(topic, payload if isinstance(payload, bytes) else payload.encode(), NOW), decoded)
    return decode_plain(encode_plain(decoded))


@given(st.text(st.characters(), max_size=20), st.sampled_from([1, 100]))
def test_any_text_gives_valid_names(text, times):
    assert check_name(stream_name(text * times))
    assert check_features([feature_name(text * times)])


def test_long_names_stay_apart():
    assert feature_name("x" * 600 + "a") != feature_name("x" * 600 + "b")


def test_remote_write_sorts_series_by_target():
    target = {"job": "node", "instance": "a:9100"}
    body = remote_write(
        ({"__name__": "up", "env": "prod", **target}, [(NOW, 1)]),
        (
            {"__name__": "load", "path": 'C:\\"x"', "empty": "", **target},
            [(NOW, 0.5), (NOW + 0.25, STALE), (NOW + 1, math.nan)],
        ),
        ({"__name__": "wait_bucket", "le": "1", **target}, [(NOW, 3)]),
        ({"__name__": "wait", "quantile": "0.5", **target}, [(NOW, 3)]),
        ({"__name__": "load", "job": "batch"}, [(NOW, 2)]),
        ({"__name__": "ALERTS", "job": "other"}, [(NOW, 1)]),
        ({"__name__": "orphan"}, [(NOW, 1)]),
    )
    decoded = decode_remote_write(unsnappy(body))
    node = decoded.streams["node@a:9100"]
    assert list(decoded.streams) == ["node@a:9100", "batch"]
    assert node.labels == {"env": "prod", **target}
    assert node.series == ['up{env="prod"}', *[r'load{path="C:\\\"x\""}'] * 3]
    assert (node.times, node.values[:3]) == ([NOW, NOW, NOW + 0.25, NOW + 1], [1, 0.5, ENDED])
    assert math.isnan(node.values[3])
    assert (node.skipped.counts, decoded.skipped.counts) == (
        {"histogram": 2},
        {"excluded": 1, "no_stream": 1},
    )


def test_a_body_that_unpacks_too_far_is_refused_before_it_is_unpacked():
    with pytest.raises(LimitError):
        unsnappy(bytes(cramjam.snappy.compress_raw(bytes(40 * 2**20)))[:20])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "cpu,host=h,z=1,a=2 idle=9.5,n=3i,u=4u",
            {"h": {'cpu.idle{a="2",z="1"}': 9.5, 'cpu.n{a="2",z="1"}': 3, 'cpu.u{a="2",z="1"}': 4}},
        ),
        (
            "m value=-1e3,b=t,c=FALSE,d=.5,e=2. 1",
            {"db": {"m": -1000, "m.b": 1, "m.c": 0, "m.d": 0.5, "m.e": 2}},
        ),
        (r"a\ b\,c,host=x\ y,k\=1=v\,2 f\ g=1", {"x y": {'a b,c.f g{k=1="v,2"}': 1}}),
        ('m s="one\ntwo, x=2 \\" 5",f=1 5\nn f=2', {"db": {"m.f": 1, "n.f": 2}}),
        ("\ufeff# note\r\n\r\n  m  f=1  5 \r\nn f=2\r\n", {"db": {"m.f": 1, "n.f": 2}}),
        (r"disk,host=h,path=\C: free=1", {"h": {r'disk.free{path="\\C:"}': 1}}),
        ("température,host=é value=1", {"é": {"température": 1}}),
    ],
)
def test_line_protocol(line, expected):
    decoded = lines(line)
    assert (readings(decoded), decoded.problem) == (expected, None)


@pytest.mark.parametrize(
    "line",
    [
        "m",
        "m f",
        "m f=",
        "m f=NaN",
        "m f=inf",
        "m f=1_0",
        "m f=1.5i",
        "m f=٣",
        "m f=1,",
        "m,t f=1",
        "m f=1 x",
        "m f=1 1 1",
        'm f="open',
        "m f=tru",
        pytest.param("m" * 3000 + " f=1", id="long"),
    ],
)
def test_a_malformed_line_is_named_and_spoils_no_other(line):
    decoded = lines(f"a value=1\n{line}\nb value=2")
    assert (readings(decoded), decoded.skipped.counts) == ({"db": {"a": 1, "b": 2}}, {"malformed": 1})
    assert decoded.problem.startswith("Line 2: ")


@pytest.mark.parametrize(
    ("precision", "ticks"),
    [("ns", 10**9), ("u", 10**6), ("ms", 1000), ("s", 1), ("m", 1 / 60), ("h", 1 / 3600)],
)
def test_line_protocol_precision(precision, ticks):
    assert lines(f"m f=1 {round(int(NOW) * ticks)}\nm g=1", precision).streams["db"].times == [NOW, NOW]


def test_streams_by_chosen_tags():
    decoded = lines("m,device=d,host=h,site=s value=1", tags=("site", "device"))
    assert (readings(decoded), decoded.streams["s.d"].labels) == (
        {"s.d": {'m{host="h"}': 1}},
        {"site": "s", "device": "d"},
    )


WORDS = st.text('ab ,="é#', min_size=1, max_size=6).map("x{}".format)


@given(
    WORDS,
    WORDS,
    st.dictionaries(WORDS, st.floats(allow_nan=False, allow_infinity=False), min_size=1),
    st.text(),
)
def test_what_influxs_own_client_writes_is_read_back(measurement, host, fields, text):
    point = Point.from_dict(
        {"measurement": measurement, "tags": {"host": host}, "fields": {**fields, "note": text}}
    )
    decoded = lines(point.to_line_protocol())
    assert readings(decoded) == {host: {f"{measurement}.{name}": value for name, value in fields.items()}}
    assert decoded.streams[host].skipped.counts == {"text": 1}


def attributes(pairs):
    return [
        {"key": key, "value": value if isinstance(value, dict) else {"stringValue": value}}
        for key, value in pairs.items()
    ]


def otlp(resource, *metrics):
    document = {
        "resourceMetrics": [
            {"resource": {"attributes": attributes(resource)}, "scopeMetrics": [{"metrics": list(metrics)}]}
        ]
    }
    return ParseDict(document, ExportMetricsServiceRequest())


def point(**fields):
    return {"timeUnixNano": str(int(NOW) * 10**9), **fields}


OTLP = otlp(
    {"service.name": "shop", "host.name": "web", "service.version": "2", "telemetry.sdk.name": "x"},
    {
        "name": "heat",
        "gauge": {
            "dataPoints": [
                point(asDouble=1.5, attributes=attributes({"on": {"boolValue": False}, "n": {"intValue": 0}}))
            ]
        },
    },
    {
        "name": "sold",
        "sum": {"isMonotonic": True, "aggregationTemporality": 2, "dataPoints": [point(asInt=7)]},
    },
    {
        "name": "new",
        "sum": {"isMonotonic": True, "aggregationTemporality": 1, "dataPoints": [point(asInt=0)]},
    },
    {"name": "open", "sum": {"aggregationTemporality": 2, "dataPoints": [point(asDouble=0)]}},
    {"name": "gone", "gauge": {"dataPoints": [point(flags=1), point()]}},
    {"name": "wait", "histogram": {"dataPoints": [point(count=3, sum=1.0)]}},
    {"name": "nothing"},
)


@pytest.mark.parametrize(
    ("body", "is_json"),
    [
        (OTLP.SerializeToString(), False),
        (MessageToJson(OTLP).encode(), True),
        (MessageToJson(OTLP, use_integers_for_enums=True).encode(), True),
    ],
    ids=["protobuf", "json", "json with numbers"],
)
def test_otlp(body, is_json):
    decoded = decode_otlp(body, is_json=is_json)
    assert readings(decoded) == {
        "shop@web": {'heat{n="0",on="false"}': 1.5, "sold_total": 7, "new": 0, "open": 0, "gone": ENDED}
    }
    stream = decoded.streams["shop@web"]
    assert (stream.labels, set(stream.times)) == ({"service.name": "shop", "host.name": "web"}, {NOW})
    assert stream.skipped.counts == {"histogram": 1, "malformed": 1}


@pytest.mark.parametrize(
    ("resource", "name", "is_transient"),
    [
        ({}, "unknown_service", False),
        ({"service.name": "a", "service.instance.id": "one", "host.name": "4f2a91"}, "a@one", False),
        ({"host.name": "web", "os.type": "linux"}, "web", False),
        ({"host.name": "db", "postgresql.table.name": "users"}, "db,users", False),
        ({"host.name": "web", "process.pid": {"intValue": 7}}, "web,7", True),
        ({"service.name": "a", "service.namespace": "n", "process.pid": {"intValue": 7}}, "n.a", False),
        (
            {"service.name": "a", "service.instance.id": "627cc493-f310-47de-96bd-71410b7dec09"},
            "a@627cc493-f310-47de-96bd-71410b7dec09",
            True,
        ),
    ],
)
def test_otlp_names_a_stream_after_its_resource(resource, name, is_transient):
    streams = decode_otlp(otlp(resource).SerializeToString(), is_json=False).streams
    assert {each: stream.is_transient for each, stream in streams.items()} == {name: is_transient}


@pytest.mark.parametrize(
    ("topic", "payload", "options", "expected"),
    [
        (
            "plant/pump",
            '{"flow": 3.2, "motor": {"amps": 11}}',
            {},
            {"plant.pump": {"flow": 3.2, "motor.amps": 11}},
        ),
        ("plant/pump/flow", "3.2", {}, {"plant.pump": {"flow": 3.2}}),
        ("plant/pump/flow", '{"value": 3.2, "timestamp": 1798884000}', {}, {"plant.pump": {"flow": 3.2}}),
        ("plant/pump/running", "ON", {}, {"plant.pump": {"running": 1}}),
        ("plant/pump/motor/amps", " +07.5\r\n\0", {"stream_levels": 2}, {"plant.pump": {"motor.amps": 7.5}}),
        (
            "/pump/",
            '\ufeff{"a": "21.5", "b": [1, true], "ts": 5}',
            {"time_field": "ts"},
            {"pump": {"a": 21.5, "b.0": 1, "b.1": 1}},
        ),
        ("heat", "4", {}, {"heat": {"value": 4}}),
    ],
)
def test_mqtt_payloads(topic, payload, options, expected):
    assert readings(messages((topic, payload), **options)) == expected


def test_mqtt_times_are_the_payloads_or_else_rise_from_the_arrival():
    rows = [{"a": 1, "timestamp": "2027-01-02T10:00:00Z"}, {"a": 2}, {"a": 3}]
    times = messages(("pump", json.dumps(rows))).streams["pump"].times
    assert times[:2] == [1798884000, NOW]
    assert NOW < times[2] < NOW + 0.001


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "malformed"),
        (b'{"flow": 3', "malformed"),
        (b"[" * 100_000, "malformed"),
        (b'{"value": 1, "timestamp": "noon"}', "malformed"),
        (b"1" * 2**21, "malformed"),
        (json.dumps({"value": {"k" * 500: [1] * 9000}}).encode(), "malformed"),
        (b"online", "text"),
        (b"3,2", "text"),
        (b"\xff\xfe\x00\x01", "text"),
    ],
    ids=range(9),
)
def test_an_mqtt_payload_that_is_no_reading_is_counted_on_the_devices_stream(payload, reason):
    decoded = messages(("pump/flow", payload))
    assert [(each.series, each.skipped.counts) for each in decoded.streams.values()] == [([], {reason: 1})]
    assert list(decoded.streams) == ["pump.flow" if payload.startswith((b'{"flow', b"[")) else "pump"]


DECODERS = {
    "remote write": (
        decode_remote_write,
        unsnappy(remote_write(({"__name__": "a", "job": "j", "k": "v"}, [(NOW, 1)]))),
    ),
    "snappy": (
        lambda data: decode_remote_write(unsnappy(data)),
        remote_write(({"__name__": "a", "job": "j"}, [(NOW, 1)])),
    ),
    "lines": (lines, b'cpu,host=a,b=c x=1.5,y="z",n=3i 1800000000000000000\n'),
    "otlp": (lambda data: decode_otlp(data, is_json=False), OTLP.SerializeToString()),
    "otlp json": (lambda data: decode_otlp(data, is_json=True), MessageToJson(OTLP, indent=None).encode()),
    "plain": (decode_plain, b'{"streams":[{"stream":"a","series":["b"],"timestamps":[1e9],"values":[1]}]}'),
    "mqtt": (
        lambda data: messages(("a/b", data)),
        b'{"a":{"b":[1,"2"]},"\\ud800":1e3,"timestamp":1800000000}',
    ),
}


@pytest.mark.parametrize("kind", DECODERS)
@given(st.data())
def test_a_damaged_body_gives_samples_or_an_input_error(kind, data):
    decode, body = DECODERS[kind]
    start = data.draw(st.integers(0, len(body)))
    damaged = body[:start] + data.draw(st.binary(max_size=3)) + body[start + data.draw(st.integers(0, 3)) :]
    with suppress(InputError):
        decoded = decode(damaged)
        assert all(stream.pack(decoded.source) for stream in decoded.streams.values())
