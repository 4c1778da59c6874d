"""What each released format wrote still opens. `write_fixtures.py` made the folders beside this file."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from benchmarks.faults.rig import Embedded, Processes
from eigenstream import load
from eigenstream_store.checks import FORMAT_VERSION
from tests.compatibility.write_fixtures import FEATURES, PUMP, readings
from tests.support.contents import contents
from tests.support.service import Service, run, wait_for


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return Path(__file__).with_name(f"format-{request.param}")


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def test_a_snapshot_gives_what_it_gave(folder, expected):
    snapshot = load(folder / "snapshot.safetensors")
    assert list(snapshot.features) == FEATURES
    for model, codes in expected["codes"].items():
        assert_allclose(snapshot.transform(expected["rows"], model), codes, rtol=1e-4, atol=1e-6)
    assert_allclose(snapshot.score(expected["rows"]).score, expected["scores"], rtol=1e-3, atol=1e-6)


def test_a_service_carries_on_from_a_data_folder(folder, expected, tmp_path):
    shutil.copytree(folder / "data", tmp_path / "data")
    with Service(tmp_path, "--workers", 1, token=expected["token"]) as service:
        api = service.api
        stream = wait_for(
            lambda: (found := api.json(PUMP)) and (found["error"] or found["rows_scored"] == 1200) and found
        )
        assert (stream["error"], stream["state"], stream["labels"]) == (None, "normal", {"site": "north"})
        assert api.scores("pump")["score"][995:1000] == expected["last_scores"]
        assert None not in api.scores("pump")["score"][1000:]

        assert [each["state"] for each in expected["incidents"]] == ["resolved", "open"]
        ended, was_open = api.incidents("pump")
        assert ended.items() >= expected["incidents"][0].items()
        assert (was_open["id"], was_open["resolution"]) == (expected["incidents"][1]["id"], "recovered")

        repeat = api.push("pump", readings(200, seed=3), FEATURES, headers={"Idempotency-Key": "queued"})
        assert repeat.json()["first_row"] == 1000
        pinned = [each["version"] for each in api.json(f"{PUMP}/snapshots")["snapshots"] if each["pinned"]]
        assert pinned == [expected["version"]]
    assert "Traceback" not in service.log.read_text()


def test_a_backup_restores_what_the_data_folder_has(folder, tmp_path):
    (tmp_path / "backup").write_bytes(gzip.decompress((folder / "backup.gz").read_bytes()))
    shutil.copytree(folder / "data", tmp_path / "old/data")
    with Processes(tmp_path / "old") as old, Processes(tmp_path / "new") as new:
        original, restored = Embedded(old), Embedded(new)
        assert "Restored 1 stream " in run("restore", tmp_path / "backup", "--redis-url", restored.url).stdout
        assert contents(restored.client) == contents(original.client)
