import gzip
import json
import time
import tomllib

import httpx
import pytest

from tests.support.samples import STALE, pasted, remote_write, rows_of, wait_for_stream
from tests.support.service import Api, path_of, run, wait_for

SNAPPY = {"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf"}


@pytest.fixture
def api(guarded, stream):
    """Its streams' first rows hardly wait."""
    rule = {"pattern": f"*{stream}*", "settings": {"samples": {"wait": 0.5}}}
    guarded.api.put(f"/v1/rules/{stream}", json=rule).raise_for_status()
    yield guarded.api
    guarded.api.delete(f"/v1/rules/{stream}").raise_for_status()


def scrape(api, job, at, **values):
    series = [
        ({"__name__": name, "job": job, "team": "web"}, [(at, value)]) for name, value in values.items()
    ]
    assert api.post("/api/v1/write", content=remote_write(*series), headers=SNAPPY).status_code == 204


def test_telegrafs_version_1_requests(guarded, api, stream):
    [output] = tomllib.loads(pasted("influx", "toml", guarded.url, 1, guarded.token))["outputs"]["influxdb"]
    at = int(time.time())
    body = (
        f"cpu,cpu=cpu0,host={stream} usage_idle=93.5 {at}000000000\n"
        f'system,host={stream} load1=0.5,uptime=99i,uptime_format="1 day" {at}000000000\n'
    )
    with httpx.Client(
        base_url=output["urls"][0], auth=(output["username"], output["password"]), trust_env=False, timeout=60
    ) as telegraf:
        assert telegraf.post("/query", data={"q": 'CREATE DATABASE "telegraf"'}).json() == {
            "results": [{"statement_id": 0}]
        }
        assert telegraf.post("/query", data={"q": "SELECT 1"}).status_code == 422
        for _ in range(2):
            reply = telegraf.post(
                "/write",
                params={"db": output["database"]},
                content=gzip.compress(body.encode()),
                headers={"Content-Encoding": "gzip"},
            )
            assert reply.status_code == 204
    features, values, times = rows_of(api, stream, 1)
    assert (features, values.tolist(), times.tolist()) == (
        ['cpu.usage_idle{cpu="cpu0"}', "system.load1"],
        [[93.5, 0.5]],
        [at],
    )
    report = wait_for_stream(api, stream, lambda found: "repeated" in found["samples"]["skipped"])["samples"]
    assert (report["source"], report["used"], report["waiting"]) == ("influx", 2, 0)
    assert report["skipped"] == {"text": 2, "excluded": 2, "repeated": 2}
    wait_for(
        lambda: 'eigenstream_samples_skipped_total{reason="text",source="influx"}' in api.get("/metrics").text
    )


def test_good_lines_are_stored_beside_a_malformed_one(api, stream):
    reply = api.post(
        "/api/v2/write", params={"bucket": "by:device"}, content=f"m,device={stream}/1 f=1\nm f=oops"
    )
    assert reply.status_code == 400
    assert "partial write" in reply.json()["error"]
    assert "Line 2" in reply.json()["message"]
    assert rows_of(api, f"{stream}|1", 1)[1].tolist() == [[1]]


def test_otlp_is_answered_in_its_own_type_with_what_was_not_used(api, stream):
    points = {"dataPoints": [{"timeUnixNano": str(time.time_ns()), "asInt": "4"}]}
    names = {"service.name": stream, "service.instance.id": "627cc493-f310-47de-96bd-71410b7dec09"}
    resource = {"attributes": [{"key": key, "value": {"stringValue": value}} for key, value in names.items()]}
    metrics = [{"name": "queue", "gauge": points}, {"name": "wait", "histogram": points}]
    reply = api.post(
        "/v1/metrics",
        json={"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}]},
    )
    assert (reply.status_code, reply.json()["partialSuccess"]["rejectedDataPoints"]) == (200, "1")
    assert rows_of(api, name := "@".join(names.values()), 1)[1].tolist() == [[4]]
    assert api.json(path_of(name))["settings"]["expire_after"] == 7 * 86_400


def test_plain_samples(guarded, api, stream):
    body = pasted("samples", "json", guarded.url).replace("pump", stream)
    assert api.post("/v1/samples", content=body).status_code == 204
    features, values, _ = rows_of(api, stream, 1)
    assert (features, values.tolist()) == (["amps", "flow"], [[11, 3.2]])


def test_a_target_that_is_down_is_silent_until_it_leaves(api, stream):
    at = time.time() - 100
    api.put(path_of(stream), json={"silence_after": 1, "labels": {"rack": "7"}}).raise_for_status()
    scrape(api, stream, at, up=1, load=0.5)
    assert rows_of(api, stream, 1)[0] == ["load"]
    scrape(api, stream, at + 1, up=0, load=STALE)
    [incident] = wait_for(lambda: api.incidents(stream))
    assert (incident["kind"], incident["labels"]) == ("silence", {"job": stream, "team": "web", "rack": "7"})
    scrape(api, stream, at + 2, up=STALE)
    [incident] = wait_for(lambda: api.incidents(stream, state="resolved"))
    assert (incident["resolution"], api.json(path_of(stream))["rows_accepted"]) == ("left", 1)


def test_the_documented_rule_chooses_series(guarded, api, stream):
    rule = json.loads(pasted("prometheus", "json", guarded.url))
    rule["labels"]["job"], rule["settings"]["samples"]["wait"] = stream, 0.5
    api.put("/v1/rules/zz-documented", json=rule).raise_for_status()
    names = [{"__name__": "node_cpu_seconds_total", "mode": mode} for mode in ("idle", "steal")]
    names += [{"__name__": "node_load1"}, {"__name__": "node_load15"}]
    body = remote_write(*(({**name, "job": stream}, [(time.time() // 1, 1)]) for name in names))
    api.post("/api/v1/write", content=body, headers=SNAPPY).raise_for_status()
    assert rows_of(api, stream, 1)[0] == ['node_cpu_seconds_total{mode="idle"}', "node_load1"]


def test_a_tokens_prefix_keeps_it_to_its_own_streams(guarded, api, stream):
    token = run(
        "token", "create", "site", "--scope", "write", "--prefix", "site-", "--data", guarded.data
    ).stdout.strip()
    with Api(guarded.url, token) as sender:
        sender.post("/write", content=f"m,host={stream} f=1\nm,host=site-{stream}2 f=2").raise_for_status()
    assert [each["name"] for each in api.json("/v1/streams", search=stream)["streams"]] == [
        f"site-{stream}",
        f"site-{stream}2",
    ]


def test_the_sources_labels_outlast_a_change_of_the_others(api, stream):
    scrape(api, stream, time.time(), up=1)
    api.put(path_of(stream), json={"labels": {"rack": "7"}}).raise_for_status()
    scrape(api, stream, time.time(), up=1)
    assert api.json(path_of(stream))["labels"] == {"job": stream, "team": "web", "rack": "7"}


def test_a_deleted_stream_starts_afresh(api, stream):
    at = time.time() - 100
    for value in (1, 2):
        scrape(api, stream, at, up=1, load=value)
        assert rows_of(api, stream, 1)[1].tolist() == [[value]]
        assert api.json(path_of(stream))["labels"] == {"job": stream, "team": "web"}
        api.delete(path_of(stream)).raise_for_status()


@pytest.mark.parametrize(
    ("path", "headers", "body", "status", "advice"),
    [
        ("/api/v1/write", SNAPPY, b"\x05not snappy", 400, "snappy"),
        ("/api/v1/write", SNAPPY, b"\x01\x00\xff", 400, "WriteRequest"),
        ("/api/v1/write", SNAPPY, b"\xff\xff\xff\x7f", 413, "max_samples_per_send"),
        ("/api/v1/write", {"Content-Encoding": "zstd"}, b"", 415, "snappy"),
        (
            "/api/v1/write",
            {"Content-Type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"},
            b"",
            415,
            "1.0",
        ),
        ("/write?precision=days", {}, b"m f=1", 400, "precision"),
        ("/write", {}, b"m " + b"f=1," * 10**6 + b"f=1", 413, "1,000,000 samples"),
        ("/v1/metrics", {"Content-Type": "text/plain"}, b"{}", 415, "Content-Type"),
        ("/v1/metrics", {"Content-Type": "application/json"}, b"[]", 400, "OTLP"),
        (
            "/v1/samples",
            {},
            b'{"streams":[{"stream":"a","series":["b"],"timestamps":[],"values":[1]}]}',
            400,
            "length",
        ),
    ],
    ids=range(10),
)
def test_a_bad_request_is_refused_with_its_cause(guarded, path, headers, body, status, advice):
    reply = guarded.api.post(path, content=body, headers=headers)
    assert reply.status_code == status
    assert advice in reply.json()["detail"]
