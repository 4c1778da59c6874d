"""Writes what this release stores, for later releases to open: `python -m tests.compatibility.write_fixtures`.

Run it when a format version is raised. The folder of a released format is never written again.
"""

import gzip
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.faults.rig import Embedded, Processes, Rig, wait_for
from eigenstream import load
from eigenstream_store.checks import FORMAT_VERSION
from tests.support.service import Api, run

FEATURES = ["flow", "pressure", "current"]
PUMP = "/v1/streams/pump"


def readings(rows, seed, fault=slice(0)):
    """Three sensors that follow one quantity, in coarse steps so that they compress."""
    random = np.random.default_rng(seed)
    values = 20 + random.normal(size=(rows, 1)) * [1, 2, -1] + 0.1 * random.normal(size=(rows, 3))
    values[fault, FEATURES.index("current")] += 8
    return np.round(values * 16) / 16


def live_a_little(rig, api):
    """Leaves a checkpoint, a log to replay after it, an open incident and a queue."""
    api.put(
        "/v1/rules/plant", json={"pattern": "p*", "settings": {"labels": {"site": "north"}}}
    ).raise_for_status()
    api.feed("pump", readings(900, seed=1, fault=slice(700, 740)), FEATURES)
    version = api.json(PUMP)["version"]
    api.put(f"{PUMP}/snapshots/{version}/pin").raise_for_status()
    rig.stop_worker(*rig.workers)
    rig.start(workers=1)
    api.feed("pump", readings(100, seed=2, fault=slice(60, None)), FEATURES)
    rig.kill_worker(*rig.workers)
    api.push(
        "pump", readings(200, seed=3), FEATURES, headers={"Idempotency-Key": "queued"}
    ).raise_for_status()
    return version


def describe(api, version, file):
    snapshot, rows = load(file), readings(3, seed=4)
    return {
        "version": version,
        "incidents": api.incidents("pump"),
        "last_scores": api.scores("pump")["score"][-5:],
        "rows": rows.tolist(),
        "codes": {model: snapshot.transform(rows, model).tolist() for model in ("pca", "autoencoder")},
        "scores": snapshot.score(rows).score.tolist(),
    }


def compact(server):
    server.client.config_set("rdbcompression", "yes")
    server.client.bgrewriteaof()
    wait_for(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"], "the rewrite")
    server.process.terminate()
    server.process.wait()


def write(target):
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        server = Embedded(processes)
        rig = Rig(processes, server.url, server.client)
        rig.start(apis=1, workers=1)
        with Api(*rig.apis) as api:
            version = live_a_little(rig, api)
            snapshot = api.get(f"{PUMP}/snapshots/{version}").raise_for_status().content
            expected = describe(api, version, snapshot)
        rig.kill_api(*rig.apis)
        expected["token"] = run(
            "token", "create", "old", "--scope", "admin", "--redis-url", server.url
        ).stdout.strip()
        run("backup", backup := Path(folder, "backup"), "--redis-url", server.url).check_returncode()
        compact(server)

        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(server.data.path / "appendonlydir", target / "data/appendonlydir")
        (target / "backup.gz").write_bytes(gzip.compress(backup.read_bytes(), mtime=0))
        (target / "snapshot.safetensors").write_bytes(snapshot)
        (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(__file__).with_name(f"format-{FORMAT_VERSION}"))
