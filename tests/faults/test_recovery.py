"""A saved state that cannot be read, or that does not lead to what was committed."""

import numpy as np
import pytest

from benchmarks.faults.rig import Embedded, Processes, Rig
from eigenstream.batch import Batch
from eigenstream.detection.detector import Detector
from eigenstream.formats import state
from eigenstream_store import keys
from tests.support.pump import FEATURES, healthy, with_fault
from tests.support.service import Api, path_of, wait_for

ROWS = 1500


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("recovery")) as processes:
        server = Embedded(processes)
        rig = Rig(processes, server.url, server.client)
        rig.start(apis=1, workers=1)
        yield rig


@pytest.fixture
def api(rig):
    with Api(*rig.apis) as client:
        yield client


def plant(rig, stream, checkpoint, saved=None):
    """Put a checkpoint in place as another worker would have, so that this one has to load it."""
    meta = keys.of_stream("meta", stream)
    with rig.client.pipeline() as together:
        together.set(keys.of_stream("checkpoint", stream), checkpoint)
        together.hset(meta, mapping={"saved": saved or rig.client.hget(meta, "offset"), "commit": "another"})
        together.execute()


def checkpoint_of(values):
    detector = Detector()
    detector.process(Batch(tuple(FEATURES), values))
    return detector.checkpoint()


def from_the_future():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(state, "FORMAT_VERSION", 99)
        return state.encode_state("checkpoint", {})


def held(api, rig, stream, checkpoint):
    """A stream with ten rows queued behind this checkpoint. Returns its error."""
    api.feed(stream, healthy(ROWS), FEATURES)
    plant(rig, stream, checkpoint)
    assert api.push(stream, healthy(10), FEATURES).status_code == 202
    return wait_for(lambda: api.json(path_of(stream))["error"])


def neighbour_of(stream):
    names = (f"{stream}-{n}" for n in range(10_000))
    return next(name for name in names if keys.partition_of(name) == keys.partition_of(stream))


@pytest.mark.parametrize(
    ("make", "told"),
    [
        (lambda: checkpoint_of(healthy(ROWS))[:-100], "damaged"),
        (lambda: state.encode_state("checkpoint", {"settings": 1}), "cannot be read"),
        (lambda: checkpoint_of(healthy(ROWS - 1)), "do not add up"),
        (from_the_future, "format 99"),
    ],
    ids=["cut", "hollow", "stale", "newer"],
)
def test_an_unreadable_checkpoint_holds_its_stream_until_a_reset(api, rig, stream, make, told):
    checkpoint = make()
    assert told in held(api, rig, stream, checkpoint)

    assert api.feed(neighbour_of(stream), healthy(5), FEATURES)["rows_scored"] == 5
    assert f'eigenstream_stream_held{{stream="{stream}"}} 1.0' in api.get("/metrics").text
    assert "\neigenstream_queue_age_seconds 0.0\n" in api.get("/metrics").text  # more workers would not help
    assert api.json(path_of(stream))["rows_scored"] == ROWS
    assert rig.client.get(keys.of_stream("checkpoint", stream)) == checkpoint

    assert api.post(f"{path_of(stream)}/reset").is_success
    freed = api.feed(stream, healthy(ROWS), FEATURES)
    assert (freed["error"], freed["state"], freed["rows_scored"]) == (None, "normal", 2 * ROWS + 10)


def test_an_uploaded_snapshot_frees_a_held_stream_without_a_warm_up(api, rig, stream):
    held(api, rig, stream, b"rubbish")
    version = api.json(path_of(stream))["version"]
    file = api.get(f"{path_of(stream)}/snapshots/{version}").raise_for_status().content

    assert api.post(f"{path_of(stream)}/snapshots", content=file).is_success
    assert api.feed(stream, with_fault(200, 100, 150), FEATURES)["error"] is None
    assert [each["causes"][0]["feature"] for each in api.incidents(stream)] == ["temperature"]


def test_what_was_committed_stands_when_replay_disagrees_and_new_faults_are_still_told(api, rig, stream):
    """As after an upgrade: the replay of a fault that opened an incident now opens none."""
    api.feed(stream, healthy(ROWS), FEATURES)
    saved = rig.client.hget(keys.of_stream("meta", stream), "offset")
    api.feed(stream, with_fault(400, 100, 150, seed=1), FEATURES)
    scores, [first] = api.scores(stream), api.incidents(stream)

    tolerant = healthy(ROWS)
    tolerant[:, FEATURES.index("temperature")] += 10 * np.random.default_rng(0).normal(size=ROWS)
    plant(rig, stream, checkpoint_of(tolerant), saved)
    api.feed(stream, with_fault(400, 100, 150, feature="flow", seed=2), FEATURES)

    assert api.scores(stream)["score"][: ROWS + 400] == scores["score"]
    assert api.incidents(stream)[0] == first
    assert [each["causes"][0]["feature"] for each in api.incidents(stream)] == ["temperature", "flow"]
