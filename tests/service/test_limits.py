import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import pytest

from eigenstream.limits import MAX_BODY_BYTES, MAX_FEATURE_NAME, MAX_FEATURES, MAX_ROWS
from tests.support.pump import healthy
from tests.support.service import Api, Service, path_of, wait_for


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("small"), "--max-streams", 3, "--redis-memory", 256) as service:
        service.api.feed("quiet", healthy(200))
        yield service


def opened(service, request):
    connection = socket.create_connection(("127.0.0.1", int(service.port)))
    connection.sendall(f"{request}\r\nHost: localhost\r\n\r\n".encode())
    return connection


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"features": ["a"], "rows": [[1]] * (MAX_ROWS + 1)}, f"{MAX_ROWS:,}"),
        ({f"f{n}": 1 for n in range(MAX_FEATURES + 1)}, f"{MAX_FEATURES:,}"),
        ({"f" * (MAX_FEATURE_NAME + 1): 1}, f"{MAX_FEATURE_NAME}"),
    ],
    ids=["rows", "features", "name"],
)
def test_a_refusal_names_the_limit(api, stream, body, words):
    response = api.post(f"{path_of(stream)}/rows", json=body)
    assert (response.status_code, words in response.json()["detail"]) == (413, True)


@pytest.mark.parametrize(("method", "route"), [("POST", "/rows"), ("PUT", "")])
def test_deep_nesting_is_refused(api, stream, method, route):
    response = api.request(method, path_of(stream) + route, content="[" * 100_000 + "]" * 100_000)
    assert response.status_code in (400, 422)


def test_a_declared_length_past_the_limit_is_refused_unread(service):
    with opened(
        service, f"POST /v1/streams/a/rows HTTP/1.1\r\nContent-Length: {MAX_BODY_BYTES + 1}"
    ) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_flood_gets_the_503s_while_a_quiet_stream_is_scored(small):
    body = httpx.Request(
        "POST", "/", json={"rows": np.random.default_rng(0).normal(size=(5000, 38)).round(2).tolist()}
    ).content
    refusals, accepted, stop = [], [], threading.Event()

    def flood():
        with Api(small.url) as api:
            while not stop.is_set():
                response = api.post("/v1/streams/flood/rows", content=body)
                (accepted if response.is_success else refusals).append(response)

    with ThreadPoolExecutor() as pool:
        floods = [pool.submit(flood) for _ in range(3)]
        try:
            wait_for(lambda: refusals)
            quiet = [
                small.api.push("quiet", healthy(1, seed), params={"wait": True}).status_code
                for seed in range(20)
            ]
        finally:
            stop.set()

    assert [each.result() for each in floods] == [None] * 3
    assert quiet == [200] * 20
    assert {(each.status_code, each.headers["Retry-After"]) for each in refusals} == {(503, "1")}
    assert small.api.scored("flood")["rows_scored"] == 5000 * len(accepted)
    small.api.delete("/v1/streams/flood")


def test_an_expired_row_gets_410_with_the_oldest_kept(tmp_path):
    with Service(tmp_path, "--redis-memory", 24) as service:
        for seed in range(40):
            service.api.feed("long", np.tile(healthy(1000, seed), 6))
        gone = service.api.get("/v1/streams/long/rows", params={"from_row": 0})

        assert (gone.status_code, gone.json()["oldest_row"] > 0) == (410, True)
        assert service.api.json("/v1/streams/long/rows", limit=1)["row"] == [gone.json()["oldest_row"]]


def test_the_bytes_of_requests_under_way_are_bounded_and_given_back(small):
    half = bytes(MAX_BODY_BYTES // 2)
    head = f"POST /v1/streams/quiet/rows HTTP/1.1\r\nContent-Length: {MAX_BODY_BYTES}"
    with ExitStack() as stack:
        stalled = [stack.enter_context(opened(small, head)) for _ in range(17)]
        for connection in stalled:
            connection.sendall(half)
        answered, _, _ = select.select(stalled, [], [], 60)
        assert answered[0].recv(12) == b"HTTP/1.1 503"

    wait_for(lambda: small.api.push("quiet", healthy(1)).is_success)
    for _ in range(17):  # more than the bound in all, so that a leak would show
        assert small.api.post("/v1/streams/quiet/rows", content=half).status_code == 422
    assert "Traceback" not in small.log.read_text()


def test_the_number_of_streams(small):
    batches = [{"stream": f"new-{number}", "rows": [{"x": 1}]} for number in range(5)]
    results = small.api.post("/v1/rows", json={"batches": batches}).json()["results"]

    assert sorted(each["status"] for each in results) == [202, 202, 409, 409, 409]
    assert "limit of 3 streams" in small.api.push("more", [[1.0]]).json()["detail"]
    for each in results:
        small.api.delete(path_of(each["stream"]))
    assert small.api.push("more", [[1.0]]).status_code == 202
    small.api.delete("/v1/streams/more")


def test_the_number_of_event_connections(small):
    def status():
        with small.api.stream("GET", "/v1/events") as response:
            return response.status_code

    with ExitStack() as stack:
        for _ in range(200):
            assert (
                stack.enter_context(opened(small, "GET /v1/events HTTP/1.1"))
                .recv(100)
                .startswith(b"HTTP/1.1 200")
            )
        assert status() == 503
    wait_for(lambda: status() == 200)


def test_the_number_of_waiting_requests(small):
    end = small.api.scored("quiet")["rows_scored"]
    head = f"GET /v1/streams/quiet/scores?from_row={end}&wait=30 HTTP/1.1"
    with ExitStack() as stack:
        # One too many, and no probe until it is refused: a probe could take a slot from one of these.
        waiting = [stack.enter_context(opened(small, head)) for _ in range(501)]
        answered, _, _ = select.select(waiting, [], [], 60)
        assert answered[0].recv(12) == b"HTTP/1.1 503"
        assert small.api.push("quiet", healthy(1), params={"wait": True}).status_code == 503
        assert select.select(waiting, [], [], 0)[0] == answered[:1]
        assert small.api.push("quiet", healthy(1)).json()["first_row"] == end
    wait_for(lambda: small.api.get("/v1/streams/quiet/scores?wait=1").status_code == 200)
