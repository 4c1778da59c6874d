import contextlib
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from eigenstream import Detector, InputError, StateError, load
from eigenstream.formats.state import decode_state, encode_state
from tests.support.readings import run, sensors, with_column

BATCH = sensors(1700)
FRAME = pd.DataFrame(BATCH.values[1500:], columns=BATCH.features)


@pytest.fixture(scope="module")
def snapshot():
    detector = Detector(n_components=2, models={"ica": {"n_components": 2}})
    run(detector, BATCH[:1500])
    taken = detector.snapshot()
    taken.version = 7
    return load(taken.to_bytes())


def test_it_keeps_its_version_and_its_answers_in_a_file(snapshot, tmp_path):
    (tmp_path / "pump").write_bytes(snapshot.to_bytes())
    opened = load(tmp_path / "pump")
    assert opened.version == 7
    np.testing.assert_array_equal(opened.score(FRAME).score, snapshot.score(FRAME).score)


def test_codes_follow_from_the_published_arrays(snapshot):
    expected = (FRAME.to_numpy() - snapshot.mean) / snapshot.scale @ snapshot.components.T
    for rows in (FRAME, FRAME.iloc[:, ::-1].assign(other=1), FRAME.to_numpy(), FRAME.to_dict("records")):
        np.testing.assert_allclose(snapshot.transform(rows), expected, atol=1e-9)


@pytest.mark.parametrize("model", ["pca", "autoencoder", "ica"])
def test_each_model_reconstructs_rows_and_reports_its_quality(snapshot, model):
    codes = snapshot.transform(FRAME, model)
    np.testing.assert_allclose(snapshot.models[model].transform(FRAME), codes, atol=1e-5)
    error = np.square((snapshot.inverse_transform(codes, model) - FRAME.to_numpy()) / snapshot.scale).mean()
    assert error < 0.1
    assert snapshot.quality[model]["error"] == pytest.approx(error, abs=0.1)
    assert snapshot.quality[model]["pca_error"] == pytest.approx(0.004, abs=0.003)


def test_it_scores_and_explains_single_rows(snapshot):
    assert not snapshot.score(FRAME).anomalous.any()
    broken = FRAME.assign(s3=FRAME.s3 + 8)
    assert snapshot.score(broken).anomalous.all()
    explanation = snapshot.explain(broken)
    assert (explanation.errors.argmax(axis=1) == 3).all()
    assert np.delete(explanation.errors, 3, axis=1).mean() < 0.05 * explanation.errors[:, 3].mean()
    assert np.abs(explanation.expected[:, 3] - FRAME.s3).mean() < 0.3


def test_a_long_query_answers_as_its_pieces_do(snapshot):
    rows = np.random.default_rng(0).normal(snapshot.mean, snapshot.scale, (9000, 8))
    rows[::7, 2] = np.nan
    pieces = np.split(rows, [0, 1008, 5008])

    for ask in (
        lambda rows: snapshot.score(rows).score,
        lambda rows: snapshot.score(rows).autoencoder_error,
        lambda rows: snapshot.explain(rows).expected,
        lambda rows: snapshot.explain(rows).errors,
    ):
        np.testing.assert_array_equal(ask(rows), np.concatenate([ask(piece) for piece in pieces]))


def test_it_takes_counters_as_readings():
    batch, detector = with_column(sensors(300), "bytes", np.arange(300) * 600.0), Detector()
    run(detector, batch)
    np.testing.assert_allclose(detector.snapshot().explain(batch[:3]).observed[:, -1], [np.nan, 10, 10])


def test_drift_is_an_angle(snapshot):
    first, second = snapshot.components
    away = np.linalg.svd(snapshot.components)[2][-1]
    assert snapshot.drift_from(np.array([-second, first])[:, ::-1], snapshot.features[::-1]) < 1e-6
    turned = np.cos(0.3) * first + np.sin(0.3) * away
    assert snapshot.drift_from(turned[None], snapshot.features) == pytest.approx(np.degrees(0.3))


def test_bad_queries_are_explained(snapshot):
    with pytest.raises(InputError, match='no model "cca"'):
        snapshot.transform(FRAME, "cca")
    with pytest.raises(InputError, match="none of the snapshot's 8 features"):
        snapshot.score({"cpu": 1})
    with pytest.raises(InputError, match="codes of 2 numbers"):
        snapshot.inverse_transform([[1, 2, 3]])


def test_an_autoencoder_that_cannot_be_built_says_why_and_pca_goes_on():
    detector = Detector(models={"autoencoder": {"n_components": 20}})
    assert np.isfinite(run(detector, sensors(300)).score[96:]).all()
    assert "would only copy" in detector.snapshot().problems["autoencoder"]
    assert detector.rows_unlearned == 0


def leaves(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list) and key not in ("params", "extras", "autoencoder"):
            yield from leaves(node[key])


def spoilt(value):
    if isinstance(value, np.ndarray) and value.ndim and value.dtype != bool:
        extreme = np.full_like(
            value, {"f": np.finfo(np.float32).max if value.itemsize < 8 else 1e280}.get(value.dtype.kind, 99)
        )
        return [value[:-1], value[..., :-1], extreme, -extreme, np.zeros_like(value), None]
    return [None, "text", -1, 10**30, float("nan")]


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_a_damaged_snapshot_is_refused_or_harmless():
    source = Detector(use_autoencoder=False)
    run(source, sensors(200, 3))
    state, rows, refused = decode_state("snapshot", source.snapshot().to_bytes()), sensors(70, 3), 0
    for node, key in leaves(state):
        sound = node[key]
        for node[key] in spoilt(sound):
            refused += 1
            with contextlib.suppress(StateError):
                opened, detector = load(encode_state("snapshot", state)), Detector(use_autoencoder=False)
                refused -= 1
                detector.restore(opened)
                results = [
                    detector.process(rows).scores.score,
                    opened.score(rows).score,
                    opened.transform(rows),
                ]
                assert all(np.isfinite(result).all() for result in results), key
                assert load(detector.snapshot().to_bytes()), key
        node[key] = sound
    assert refused > 150


def test_other_files_are_refused(snapshot):
    for data in (b"", snapshot.to_bytes()[:-9], Detector().checkpoint()):
        with pytest.raises(StateError):
            load(data)
    with pytest.raises(StateError):
        Detector.from_checkpoint(snapshot.to_bytes())


def test_serving_loads_no_torch(snapshot, tmp_path):
    (tmp_path / "pump").write_bytes(snapshot.to_bytes())
    code = (
        "import sys, eigenstream; eigenstream.Settings(); assert 'sklearn' not in sys.modules;"
        "it = eigenstream.load(sys.argv[1]); it.score({'s0': 1}); it.transform({'s0': 1}, 'autoencoder');"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "pump"], check=True)


def test_saved_states_are_small():
    detector = Detector()
    run(detector, sensors(2559, 38))  # the block is as full as it gets
    assert len(detector.checkpoint()) < 300_000
    assert len(detector.snapshot().to_bytes()) < 65_000


def test_a_wide_stream_holds_no_square_matrix():
    batch, detector = sensors(130, 10_000), Detector()
    run(Detector(), sensors(50))  # so that imports are not counted
    tracemalloc.start()
    outcome = run(detector, batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000**2 * 8 / 4
    assert outcome.score[96:].max() < 1
    assert detector.snapshot().explained_variance_ratio[:2].sum() > 0.98
