import os
import subprocess
import sys

import numpy as np
import pytest

from eigenstream import Detector, InputError, StateError, load
from eigenstream.batch import Batch
from eigenstream.detection.rhythm import SLOTS, Rhythm
from eigenstream.formats.state import decode_state, encode_state

ONE_KERNEL = """
import numpy as np
from eigenstream.detection.threshold import Threshold
print(*Threshold.measure(np.ones((1, 2, 3), np.float32))[0])
"""

ALL_KINDS_OF_ROWS = """
import numpy as np
from eigenstream import Detector, load
from eigenstream.batch import Batch
from eigenstream.detection.kernel import COMPILED
from eigenstream.detection.rehearsal import rehearse

def counts():
    return {len(each.signatures) if each else 0 for each in COMPILED.values()}

rehearse()
print(counts())
random = np.random.default_rng(0)
for width, settings in [(1, {"robust": False}), (5, {"half_life_rows": None}), (200, {"accept_after": 6000})]:
    detector = Detector(feature_rules={"f0": {"direction": "up"}}, **settings)
    for part in range(12):
        names = tuple(f"f{n}" for n in range(part // 8, width + part // 4))
        values = random.normal(size=(300, len(names))) + 50 * (part == 6)
        values[random.random(values.shape) < 0.05 * (part % 2)] = np.nan
        values = [values, np.asfortranarray(values), values.astype(np.float32)][part % 3]
        values.flags.writeable = False
        stamps = None if part == 3 else 60 * (300 * part + np.arange(300)[:: -1 if part == 9 else 1])
        detector.process(Batch(names, values, stamps))
        detector = Detector.from_checkpoint(detector.checkpoint())
        snapshot = load(detector.snapshot().to_bytes())
        snapshot.score(Batch(names, values))
        if part == 4:
            detector.set_baseline(snapshot)
        if part == 10:
            detector.restore(snapshot)
print(counts())
"""


def run(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    return done.stdout.split()


def test_after_the_rehearsal_nothing_is_compiled_and_no_index_is_out_of_bounds(tmp_path):
    assert run(ALL_KINDS_OF_ROWS, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path)) == ["{1}", "{1}"]


@pytest.mark.parametrize("kept_bytes", [0, 100])
def test_a_cache_that_was_cut_short_is_passed_over(tmp_path, kept_bytes):
    assert run(ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == ["0.36", "1.0"]
    [file] = tmp_path.rglob("*.nbc")
    os.truncate(file, kept_bytes)
    assert run(ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == ["0.36", "1.0"]


def test_kernels_also_run_as_plain_python():
    code = "from eigenstream.detection.rehearsal import rehearse; rehearse()" + ONE_KERNEL
    assert run(code, NUMBA_DISABLE_JIT="1") == ["0.36", "1.0"]


def test_no_folder_is_needed_for_a_cache(tmp_path):
    (tmp_path / "file").touch()
    only_there = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file/cache"),
    }
    assert run(ONE_KERNEL, **only_there) == ["0.36", "1.0"]


@pytest.mark.parametrize(("shape", "stamps"), [((4, 2), 4), ((4, 5), 4), ((12,), 12), ((4, 3), 3)])
def test_a_batch_whose_parts_do_not_fit_is_refused(shape, stamps):
    detector = Detector()
    detector.process(np.random.default_rng(0).normal(size=(200, 3)))
    with pytest.raises(InputError, match="This Batch has"):
        detector.process(Batch(detector.features, np.ones(shape), np.arange(float(stamps))))
    assert detector.rows_seen == 200


@pytest.mark.parametrize(
    "path", ["block/stamps", "block/excess", "normal/rhythm/level", "normal/rhythm/peaks"]
)
def test_a_checkpoint_with_an_array_too_short_is_refused(path):
    detector = Detector()
    detector.process(np.random.default_rng(0).normal(size=(200, 3)), 60.0 * np.arange(200))
    state = decode_state("checkpoint", detector.checkpoint())
    part, (*parents, name) = state["pipeline"], path.split("/")
    for parent in parents:
        part = part[parent]
    part[name] = part[name][:-1]
    with pytest.raises(StateError, match="damaged"):
        Detector.from_checkpoint(encode_state("checkpoint", state))


def test_a_snapshot_with_a_checkpoints_rhythm_is_refused():
    detector = Detector()
    detector.process(np.random.default_rng(0).normal(size=(200, 3)), 60.0 * np.arange(200))
    state = decode_state("snapshot", detector.snapshot().to_bytes())
    rhythm = state["normal"]["rhythm"]
    rhythm["peaks"] = rhythm["peaks"].repeat(3, axis=0)
    with pytest.raises(StateError, match="daily rhythm has the wrong size"):
        load(encode_state("snapshot", state))


@pytest.mark.parametrize("part", ["spectrum", "covariance"])
def test_a_checkpoint_with_components_of_another_width_is_refused(part):
    def state_of(width):
        detector = Detector()
        detector.process(np.random.default_rng(0).normal(size=(200, width)))
        return decode_state("checkpoint", detector.checkpoint())

    state = state_of(3)
    state["pipeline"]["normal"]["components"][part] = state_of(2)["pipeline"]["normal"]["components"][part]
    with pytest.raises(StateError, match="damaged"):
        Detector.from_checkpoint(encode_state("checkpoint", state))


@pytest.mark.parametrize("start", [0, -86_400 - 900])
def test_every_day_of_a_long_block_counts_in_the_rhythm(start):
    rhythm, hours = Rhythm(1), np.arange(3 * 24 + 1)
    rows = (hours // 24 + hours % 24 / 100).astype(np.float32)[:, None]
    rhythm.learn(
        start + 3600.0 * hours, rows, np.ones(rows.shape, bool), np.zeros((len(rows), 2, 1), np.uint8)
    )
    assert rhythm.level[(start // 900 + 4 * np.arange(24)) % SLOTS, 0] == pytest.approx(
        1 + np.arange(24) / 100
    )
