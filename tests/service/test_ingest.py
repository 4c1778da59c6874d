import gzip
import json

import numpy as np
import pytest

from eigenstream import Detector
from eigenstream.limits import MAX_BODY_BYTES
from tests.support.needs import dataset
from tests.support.pump import FEATURES, column, healthy
from tests.support.service import path_of, run

ROWS = [
    {"timestamp": 1798884000, "cpu": 0.31, "ram": 0.62},
    {"timestamp": 1798884001, "cpu": 0.35, "ram": None},
]
TABLE = {
    "features": ["cpu", "ram"],
    "rows": [[0.31, 0.62], [0.35, None]],
    "timestamps": [1798884000, 1798884001],
}
CSV = "timestamp,cpu,ram\n2027-01-02T10:00:00Z,0.31,0.62\n2027-01-02T10:00:01Z,0.35,\n"


@pytest.mark.parametrize("zipped", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        ("application/json", json.dumps(ROWS)),
        ("application/x-www-form-urlencoded", json.dumps(TABLE)),
        ("application/x-ndjson", "\n".join(map(json.dumps, ROWS))),
        ("text/csv", CSV),
    ],
    ids=["objects", "curl", "ndjson", "csv"],
)
def test_every_body_gives_the_same_rows(api, stream, media_type, body, zipped):
    headers = {"Content-Type": media_type} | ({"Content-Encoding": "gzip"} if zipped else {})
    content = gzip.compress(body.encode()) if zipped else body
    response = api.post(f"{path_of(stream)}/rows", content=content, headers=headers)

    assert (response.status_code, response.json()) == (202, {"accepted": 2, "first_row": 0})
    kept = api.json(f"{path_of(stream)}/rows")
    assert (kept["features"], kept["rows"], kept["timestamp"]) == tuple(TABLE.values())


def test_wait_answers_with_these_rows_scores(api, stream):
    values = healthy(300)
    warming = api.push(stream, values[:3], params={"wait": True})
    api.push(stream, values[3:290])
    scored = api.push(stream, values[290:], params={"wait": True})

    assert warming.status_code == scored.status_code == 200
    assert (warming.json()["score"], warming.json()["reason"]) == ([None] * 3, ["warming_up"] * 3)
    assert scored.json()["row"] == list(range(290, 300))
    assert scored.json()["score"] == api.scores(stream)["score"][290:]
    assert None not in scored.json()["score"]


def test_a_repeated_key_stores_nothing(api, stream):
    api.push(stream, [[0.0]])
    first, again = (api.push(stream, [[1.0], [2.0]], headers={"Idempotency-Key": "a"}) for _ in range(2))
    other = api.push(stream, [[3.0]], headers={"Idempotency-Key": "a"})

    assert first.json() == again.json() == {"accepted": 2, "first_row": 1}
    assert (other.status_code, "different body" in other.json()["detail"]) == (422, True)
    assert api.scored(stream)["rows_accepted"] == 3


def test_a_repeat_that_waits_gets_the_first_requests_scores(api, stream):
    options = {"params": {"wait": True}, "headers": {"Idempotency-Key": "a"}}
    first, again = (api.push(stream, healthy(200), **options) for _ in range(2))
    assert (again.status_code, again.json()) == (200, first.json())


def test_every_bad_parameter_is_named_and_nothing_is_stored(api, stream):
    reply = api.push(
        stream, [[1.0]], params={"wait": "soon", "history": ""}, headers={"Idempotency-Key": "k" * 257}
    )
    assert reply.status_code == 422
    assert all(
        place in reply.json()["detail"] for place in ("query.wait", "query.history", "header.idempotency-key")
    )
    assert api.get(f"/v1/streams/{stream}").status_code == 404


@pytest.mark.parametrize(("below", "allowed"), [("/rows", "GET, POST"), ("", "DELETE, GET, PUT")])
def test_a_wrong_method_is_told_all_the_right_ones(api, stream, below, allowed):
    refused = api.patch(path_of(stream) + below, json={"x": 1})
    assert (refused.status_code, refused.headers["Allow"]) == (405, allowed)


def test_keys_do_not_outlive_their_stream(api, stream):
    api.push(stream, [[1.0]], headers={"Idempotency-Key": "a"})
    api.delete(path_of(stream)).raise_for_status()
    api.push(stream, [[2.0]], headers={"Idempotency-Key": "a"}).raise_for_status()

    assert api.json(f"{path_of(stream)}/rows")["rows"] == [[2.0]]


@pytest.mark.parametrize(
    ("body", "places", "words"),
    [
        ('{"features": ["a", "b"], "rows": [[1, 2], [3]]}', {"row": 1}, "Row 1"),
        ('[{"temp": 1}, {"temp": "ERR"}]', {"row": 1, "feature": "temp"}, '"ERR"'),
        ("", {}, "empty"),
        ('{"a": 1', {}, "line 1"),
        ('{"\\ud800": "x"}', {}, ""),
    ],
    ids=["ragged", "text", "empty", "cut", "surrogate"],
)
def test_a_bad_batch_is_refused_whole(api, stream, body, places, words):
    api.push(stream, [[1.0]])
    response = api.post(f"{path_of(stream)}/rows", content=body)

    problem = response.json()
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert places.items() <= problem.items()
    assert words in problem["detail"]
    assert problem["detail"].endswith("Nothing from this batch was stored.")
    assert api.push(stream, [[1.0]]).json()["first_row"] == 1


def _with(values, where, value):
    values[where] = value
    return values


@pytest.mark.parametrize(
    "awkward",
    [
        healthy(1),
        np.tile(healthy(1), (400, 1)),
        _with(healthy(400), np.s_[:, 2], 7.0),
        _with(healthy(400), np.s_[[0, 300]], np.nan),
        _with(healthy(400), np.s_[[5, 300], 1], 1e300),
    ],
    ids=["one row", "identical rows", "constant column", "null row", "1e300"],
)
def test_awkward_rows_leave_a_working_stream(api, stream, awkward):
    api.feed(stream, awkward)
    found = api.feed(stream, healthy(600, seed=1))

    scores = api.scores(stream)
    assert found["rows_failed"] == 0
    assert all(
        (score is None) == (reason is not None)
        for score, reason in zip(scores["score"], scores["reason"], strict=True)
    )
    assert np.isfinite(column(scores["score"][-400:])).all()
    assert np.isfinite(column(api.json(f"{path_of(stream)}/components")["components"])).all()


@pytest.mark.parametrize("zipped", [False, True])
def test_a_body_past_the_limit_is_refused(api, stream, zipped):
    body = b" " * (MAX_BODY_BYTES + 1)
    options = (
        {"content": gzip.compress(body, 1), "headers": {"Content-Encoding": "gzip"}}
        if zipped
        else {"content": iter([body])}
    )
    response = api.post(f"{path_of(stream)}/rows", **options)

    assert (response.status_code, "limit" in response.json()["detail"]) == (413, True)
    assert api.get(path_of(stream)).status_code == 404


def test_many_streams_are_answered_one_by_one(api, stream):
    batches = [
        {"stream": f"{stream}-a", "rows": [{"x": 1}, {"x": 2}]},
        {"stream": f"{stream}-b", "rows": [{"x": "broken"}]},
        {"stream": "a/b", "rows": [{"x": 1}]},
        {"stream": f"{stream}-a", "features": ["x"], "rows": [[3]]},
    ]
    first, again = (
        api.post("/v1/rows", json={"batches": batches}, headers={"Idempotency-Key": "k"}) for _ in range(2)
    )

    assert (first.status_code, first.json()["accepted"]) == (207, 3)
    assert [(each["status"], each["first_row"]) for each in first.json()["results"]] == [
        (202, 0),
        (422, None),
        (422, None),
        (202, 2),
    ]
    assert again.json() == first.json()
    assert api.json(f"{path_of(stream)}-a/rows")["rows"] == [[1], [2], [3]]


def test_features_match_by_name(api, stream):
    values = healthy(400)
    api.feed(stream, values[:200], FEATURES)
    api.feed(stream, values[200:, ::-1], FEATURES[::-1])

    np.testing.assert_allclose(
        column(api.scores(stream)["score"]), Detector().process(values).scores.score, rtol=1e-4
    )


@pytest.mark.parametrize(("batch", "rows"), [(1, 2000), (37, None), (5000, None)])
def test_batching_does_not_matter(api, stream, batch, rows):
    values = np.load(dataset("smd/machine-1-2.npz"))["X"][:rows].astype(float)
    alone = Detector().process(values)

    api.feed(stream, values, batch=batch)

    np.testing.assert_allclose(column(api.scores(stream)["score"]), alone.scores.score, rtol=1e-4)
    found = [
        (each["first_row"], each["last_row"], each["state"]) for each in api.incidents(stream, kind="anomaly")
    ]
    assert found == [(each.first_row, each.last_row, each.state) for each in alone.incidents]


def test_a_real_pump_fault_is_caught(service, api, stream):
    file = dataset("raw/skab-valve1-14.csv")
    labels = np.loadtxt(file, delimiter=";", skiprows=1, usecols=9)
    sent = run("send", file, "--stream", stream, "--exclude", "anomaly,changepoint", "--url", service.url)

    assert sent.returncode == 0, sent.stderr
    assert api.scored(stream)["rows_scored"] == len(labels)
    assert len(api.json(f"{path_of(stream)}/components")["features"]) == 8
    assert any(
        each["causes"] and labels[each["first_row"] : each["last_row"] + 1].any()
        for each in api.incidents(stream)
    )
