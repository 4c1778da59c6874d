import contextlib
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eigenstream
from eigenstream_client import (
    AccessError,
    Client,
    InvalidInputError,
    NotFoundError,
    RefusedError,
    UnavailableError,
    connection,
)
from tests.support.needs import ROOT
from tests.support.relay import HANG_UP, LOSE_REPLY
from tests.support.service import free_port, wait_for

T = 1798884000


def readings(rows, start=0):
    random = np.random.default_rng(start)
    values = random.normal(size=(rows, 1)) * [1, 2, -1, 3] + 0.05 * random.normal(size=(rows, 4))
    return pd.DataFrame(values, pd.to_datetime(T + start + np.arange(rows), unit="s"), list("abcd"))


def test_history_and_models(client, stream):
    frame = readings(600)
    receipt = client.push(stream, frame, wait=True)
    assert (receipt.accepted, receipt.first_row, receipt.scores.reason[0]) == (600, 0, "warming_up")
    assert client.scores(stream, from_row=-5).score == receipt.scores.score[-5:]
    page = client.rows(stream, start=frame.index[590].to_pydatetime(), limit=3)
    assert (page.rows, page.row) == (frame[590:593].to_numpy().tolist(), [590, 591, 592])

    version = wait_for(lambda: client.stream(stream).version)
    client.pin(stream, version)
    assert [each.version for each in client.snapshots(stream) if each.pinned] == [version]
    snapshot = eigenstream.load(file := client.download_snapshot(stream, version))
    assert_allclose(client.components(stream, version=version).components, snapshot.components)
    codes = client.transform(stream, frame.to_numpy()[-3:], version=version).codes
    assert_allclose(codes, snapshot.transform(frame[-3:]))
    assert_allclose(next(client.follow_codes(stream, version=version, from_row=597)).codes, codes)
    assert_allclose(
        client.inverse_transform(stream, np.array(codes), version=version).rows, frame[-3:], atol=0.3
    )
    assert client.map(stream, model="pca", limit=2).row == [598, 599]
    assert client.score(stream, {"a": 9, "b": -9, "c": 9, "d": 0}).pca_error[0] > 1
    assert client.explanation(stream, features=["b"], from_row=-1).observed == [[frame.b.iloc[-1]]]

    assert client.upload_snapshot(f"{stream}-copy", file).rows_learned == snapshot.rows_learned
    assert client.reset(stream).state == "warming_up"
    assert client.restore_snapshot(stream, version).rows_learned == snapshot.rows_learned


def test_incidents_and_events(client, stream):
    client.push(stream, readings(1000), wait=True)
    events = client.events(stream)
    client.push(stream, readings(40, start=1000) + np.array([0, 0, 5, 0]), wait=True)
    opened = next(events)
    incident = next(client.incidents(stream, state="open"))
    assert (opened.type, opened.incident.id, incident.causes[0].feature) == ("opened", incident.id, "c")
    assert "c" in client.evidence(incident.id).features
    assert (
        client.give_verdict(incident.id, "normal").state == client.incident(incident.id).state == "resolved"
    )
    resumed = client.events(stream, cursor=opened.cursor)
    assert next(event for event in resumed if event.type != "updated").type == "resolved"


def test_streams_and_rules(client, stream, monkeypatch):
    monkeypatch.setattr(connection, "_PAGE", 2)
    names = [f"{stream} {suffix}" for suffix in ("#1?", "%2F", "ü&+")]
    results = client.push_many({name: {"a": 1} for name in names} | {stream: {"a": "text"}})
    assert [(each.status, each.accepted) for each in results] == [(202, 1)] * 3 + [(422, 0)]
    assert client.put_rule(stream, {"labels": {"test": stream}}, pattern=f"{stream} *") == 3
    assert stream in [rule.name for rule in client.rules()]
    assert [each.name for each in client.streams(labels={"test": stream})] == names
    client.delete_rule(stream)
    assert client.configure(names[0], n_components=1).settings["n_components"] == 1
    client.delete(names[0])
    with pytest.raises(NotFoundError):
        client.stream(names[0])


def test_groups(client, stream):
    for number in range(3):
        client.configure(f"{stream}-{number}", labels={"test": stream})
        client.push(f"{stream}-{number}", readings(200, start=number), wait=True)
    assert client.put_group(stream, {"test": stream}, features=["a", "b"]).name == stream
    wait_for(lambda: client.group(stream).rows_learned == 600)
    assert client.group_components(stream).explained_variance_ratio[0] > 0.99
    assert len(client.group_members(stream).members) == 3
    client.delete_group(stream)
    assert stream not in [group.name for group in client.groups()]


def test_samples(client, stream):
    client.push_samples(stream, ["a", "b"], [T, T], [1, 2])
    wait_for(lambda: [each for each in client.streams(search=stream) if each.rows_accepted])
    assert client.rows(stream).rows == [[1, 2]]


def test_a_refusal_names_the_place(client, stream):
    with pytest.raises(RefusedError, match="expected a number") as caught:
        client.push(stream, [{"a": 1}, {"a": "ERR"}])
    assert (caught.value.status, caught.value.row, caught.value.feature) == (422, 1, "a")


@pytest.mark.parametrize("name", ["", "..", "a/reset", "a\n", 7])
def test_a_name_cannot_lead_to_another_route(client, name):
    with pytest.raises(InvalidInputError):
        client.delete(name)


def test_retries_store_once_and_honour_retry_after(client, relay, stream):
    relay.faults = [(503, {"Retry-After": "1"}), LOSE_REPLY, (502, {}), HANG_UP]
    with Client(relay.url, "secret") as flaky, Client(relay.url) as plain:
        assert plain.push(stream, {"a": 1}).first_row == 0
        with contextlib.suppress(AccessError):
            flaky.push(f"{stream}-token", {"a": 1})
    assert client.stream(stream).rows_accepted == 1
    assert relay.posts[1][0] - relay.posts[0][0] >= 1
    assert relay.posts[-1][1]["Authorization"] == "Bearer secret"


def test_giving_up_hands_back_the_key(client, relay, stream):
    relay.faults = [LOSE_REPLY]
    with Client(relay.url, retry_for=0) as flaky, pytest.raises(UnavailableError) as caught:
        flaky.push(stream, {"a": 1})
    assert client.push(stream, {"a": 1}, idempotency_key=caught.value.idempotency_key).first_row == 0


def test_an_order_that_may_have_arrived_is_not_repeated(relay, stream):
    relay.faults = [HANG_UP]
    with Client(relay.url) as flaky, pytest.raises(UnavailableError):
        flaky.reset(stream)
    assert len(relay.posts) == 1


def test_no_service():
    with Client(f"me:secret@127.0.0.1:{free_port()}", retry_for=0) as client:
        with pytest.raises(UnavailableError, match="Is Eigenstream running") as caught:
            client.stream("a")
        assert "secret" not in str(caught.value)


def test_it_builds_alone_and_works_without_numpy(service, stream, tmp_path):
    source = shutil.copytree(ROOT / "clients" / "python", tmp_path / "source")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    [wheel] = (source / "dist").iterdir()
    assert "eigenstream_client/py.typed" in zipfile.ZipFile(wheel).namelist()
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["numpy", "torch", "pandas", "eigenstream"]))
sys.path.insert(0, {str(wheel)!r})
import eigenstream_client as package
assert ".whl" in package.__file__
package.Client({service.url!r}).push({stream!r}, [[1, None]], features=["a", "b"], timestamps=[1])
package.Sender({service.url!r}).send({stream!r}, {{"a": 2}})  # and flushed when the program ends
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert service.api.scored(stream)["rows_accepted"] == 2


def test_the_examples_in_the_manual_run(client, stream, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "client.md").read_text(), re.DOTALL):
        exec(example.replace("http://127.0.0.1:8000", client.url).replace('"pump"', repr(stream)), {})
    assert client.stream(stream).rows_accepted == 6
