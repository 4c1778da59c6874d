import re

import httpx
import pytest

from tests.support.service import Api, Service, run

ADMIN_SECRET = "a-secret-of-some-length"
OPEN_ROUTES = {"/healthz", "/readyz"}


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    with Service(
        tmp_path_factory.mktemp("closed"), env={"EIGENSTREAM_ADMIN_TOKEN": ADMIN_SECRET}, token=ADMIN_SECRET
    ) as service:
        yield service


def new_token(service, name, *options):
    return run("token", "create", name, *options, "--data", service.data, check=True).stdout.strip()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "example.org"},
    ],
)
def test_an_open_service_answers_no_other_site(api, stream, headers):
    assert api.push(stream, [[1.0]], headers=headers).status_code == 403
    assert api.get("/v1/streams", headers=headers).status_code == 403


def test_an_open_service_answers_its_own_pages(service, api):
    assert api.get("/v1/streams", headers={"Origin": service.url}).status_code == 200
    assert api.get("/v1/streams", headers={"Host": "localhost:1234"}).status_code == 200


def test_every_route_but_the_probes_needs_a_token(closed):
    paths = closed.api.json("/openapi.json")["paths"]
    for anonymous in (Api(closed.url), Api(closed.url, "wrong")):
        for path, method in ((path, method) for path, methods in paths.items() for method in methods):
            response = anonymous.request(method, re.sub(r"{\w+}", "1", path), json={})
            assert (response.status_code == 401) == (path not in OPEN_ROUTES | {"/ping"}), (method, path)


def test_scopes_and_prefixes(closed):
    writer = Api(closed.url, new_token(closed, "gateway", "--scope", "write", "--prefix", "plant-"))
    reader = Api(closed.url, new_token(closed, "grafana", "--scope", "read"))
    batches = [{"stream": name, "rows": [{"x": 1}]} for name in ("plant-2", "office-2")]

    assert [writer.push(name, [[1.0]]).status_code for name in ("plant-1", "office-1")] == [202, 403]
    assert [
        each["status"] for each in writer.post("/v1/rows", json={"batches": batches}).json()["results"]
    ] == [202, 403]
    assert writer.put("/v1/streams/plant-1", json={"labels": {"a": "b"}}).status_code == 200
    assert writer.put("/v1/streams/office-1", json={"labels": {"a": "b"}}).status_code == 403
    assert writer.put("/v1/streams/plant-1", json={"learning": False}).status_code == 403
    assert writer.get("/v1/streams").status_code == 403
    assert reader.get("/v1/streams/plant-1").status_code == 200
    assert {
        reader.push("plant-1", [[1.0]]).status_code,
        reader.delete("/v1/streams/plant-1").status_code,
    } == {403}
    assert closed.api.delete("/v1/streams/plant-1").status_code == 204


def test_a_secret_is_kept_nowhere(closed):
    secret = new_token(closed, "basic", "--scope", "read")

    assert httpx.get(f"{closed.url}/v1/streams", auth=("anyone", secret)).status_code == 200
    listed = run("token", "list", "--data", closed.data).stdout
    stored = b"".join(file.read_bytes() for file in [closed.log, *closed.data.rglob("*")] if file.is_file())
    assert "basic" in listed
    assert not any(each in listed or each.encode() in stored for each in (secret, ADMIN_SECRET))


def test_revoking_the_last_token_opens_nothing(tmp_path):
    service = Service(tmp_path)
    secret = new_token(service, "only", "--scope", "admin")  # while nothing runs
    with service:
        assert Api(service.url, secret).get("/v1/streams").status_code == 200
        run("token", "revoke", "only", "--data", service.data, check=True)
        assert {Api(service.url, each).get("/v1/streams").status_code for each in (secret, None)} == {401}
        run("token", "clear", "--yes", "--data", service.data, check=True)
        assert service.api.get("/v1/streams").status_code == 200


def test_off_loopback_it_does_not_start_open(tmp_path):
    result = run("up", "--host", "0.0.0.0", "--port", 0, "--data", tmp_path)
    assert (result.returncode, result.stderr.count("\n"), "needs a token" in result.stderr) == (1, 1, True)
