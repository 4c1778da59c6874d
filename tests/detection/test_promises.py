import itertools

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from eigenstream import Batch, Detector, load
from eigenstream.detection.results import Reason
from eigenstream.formats.state import decode_state
from tests.support.needs import dataset
from tests.support.readings import START, gather, run, sensors, with_column

EXACT = {"robust": False, "half_life_rows": None, "detect_counters": False}
EVERY_SETTING = {
    "accept_after": 30_000,
    "feature_rules": {"s1": {"direction": "up"}, "s2": {"min_deviation": 0.2}},
    "active_when": {"feature": "running", "min": 1, "settle_seconds": 900},
    "maintenance": [{"start": START + 300 * 1000, "end": START + 300 * 1030}],
    "models": {"ica": {"n_components": 2}, "conv_autoencoder": {"steps": 1}},
}


def eventful(seed, features=6, dated=True):
    """Faults, gaps, a counter, a feature that comes and one that goes, stops, and rows out of order."""
    random, rows = np.random.default_rng(seed), 1500
    batch = sensors(rows, features, period=300 if dated else None, seed=seed)
    batch = with_column(batch, "bytes", random.poisson(100, rows).cumsum() % 100_000)
    batch = with_column(batch, "added", np.where(np.arange(rows) < 410, np.nan, random.normal(size=rows)))
    batch = with_column(batch, "running", np.arange(rows) % 500 < 470)
    values = batch.values
    values[200:, features - 1] = np.nan
    values[600:640, 0] += 20
    values[800:, 0] -= 15
    values[870:900, features + 1] += 50
    values[random.integers(1, rows, 60), random.integers(0, features, 60)] = np.nan
    values[random.integers(1, rows, 5)] = np.nan
    values[700, 0] = 1e300
    if dated:
        batch.timestamps[[333, 1200]] += [1e8, -5000]
        batch.timestamps[1300:1303] = np.nan
    return batch


def as_dicts(batch):
    rows = zip(batch.values.tolist(), itertools.repeat(batch.features))
    return [
        {name: value for name, value in zip(names, row, strict=True) if value == value or name == "s0"}
        for row, names in rows
    ]


def assert_batching_does_not_matter(batch, sizes, chosen):
    whole, pieces, results, row = Detector(**chosen), Detector(**chosen), [], 0
    expected = run(whole, batch, len(batch))
    for count, size in enumerate(itertools.cycle(sizes)):
        if row >= len(batch):
            break
        piece, row = batch[row : row + size], row + size
        results.append(
            pieces.process(as_dicts(piece), piece.timestamps) if count % 3 == 1 else pieces.process(piece)
        )
        if count % 23 == 5:
            pieces.snapshot()
            pieces = Detector.from_checkpoint(pieces.checkpoint())
    found = gather(results)
    np.testing.assert_array_equal(found.score, expected.score)
    np.testing.assert_array_equal(found.reason, expected.reason)
    assert found.incidents == expected.incidents
    assert pieces.checkpoint() == whole.checkpoint()
    return expected


@settings(max_examples=8, phases=[Phase.generate])
@given(
    seed=st.integers(0, 99),
    sizes=st.lists(st.integers(2, 90), min_size=1, max_size=5),
    dated=st.booleans(),
    chosen=st.sampled_from([{}, EVERY_SETTING, EXACT]),
)
def test_batching_and_restarts_do_not_matter(seed, sizes, dated, chosen):
    assert assert_batching_does_not_matter(eventful(seed, dated=dated), [1, *sizes], chosen).incidents


def test_single_rows_equal_one_batch():
    outcome = assert_batching_does_not_matter(eventful(1), [1], EVERY_SETTING)
    assert "accepted" in [incident.resolution for incident in outcome.incidents]


@pytest.mark.parametrize("features", [1, 38, 200])
def test_batching_does_not_matter_at_any_width(features):
    batch = sensors(600, features)
    batch.values[400:450] += 30
    assert assert_batching_does_not_matter(batch, [1, 7, 1, 40], {}).incidents


def test_no_later_row_changes_a_score():
    batch = sensors(700)
    before = run(Detector(), batch).score
    batch.values[500:] *= 3
    np.testing.assert_array_equal(run(Detector(), batch).score[:500], before[:500])


@pytest.mark.parametrize("offset", [0, 1e9])
def test_pca_is_exact(offset):
    batch = sensors(1000, factors=3)
    batch.values[:] = batch.values * np.geomspace(1, 1000, 8) + offset
    batch.values[500:600, 2] += 300
    detector = Detector(n_components=3, **EXACT)
    run(detector, batch, 37)
    snapshot = detector.snapshot()
    learned = batch.values[: snapshot.rows_learned]
    assert len(learned) > 800
    np.testing.assert_allclose(snapshot.mean, learned.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(snapshot.scale, learned.std(axis=0), rtol=1e-7)
    _, lengths, directions = np.linalg.svd((learned - snapshot.mean) / snapshot.scale, full_matrices=False)
    signs = np.sign((directions[:3] * snapshot.components).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(snapshot.components, signs * directions[:3], atol=1e-7)
    np.testing.assert_allclose(snapshot.explained_variance, lengths[:3] ** 2 / (len(learned) - 1), rtol=1e-7)


def test_components_keep_their_signs():
    detector, batch, components = Detector(n_components=3), sensors(3000, factors=3), []
    for row in range(0, 3000, 200):
        detector.process(batch[row : row + 200])
        components.append(detector.snapshot().components)
    assert (np.multiply(components[1:], components[:-1]).sum(axis=2) > 0).all()


def test_warm_up_is_reported_and_short():
    detector = Detector()
    first = detector.process({"cpu": 0.3})
    assert (detector.state, detector.features, detector.snapshot()) == ("warming_up", ("cpu",), None)
    assert np.isnan(first.scores.score[0])
    detector = Detector()
    outcome = run(detector, sensors(101))
    assert set(outcome.reason[:96]) == {Reason.WARMING_UP}
    assert (outcome.score[96:] > 0).all()
    assert (detector.state, detector.warm_up_progress) == ("normal", 1.0)


READINGS = st.sampled_from([0.0, 1.0, -1.0, np.nan, 1e300, -1.7e308, 1e-300, 5e-324, 1e9 + 1, 1e9])


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, phases=[Phase.generate])
@given(
    pattern=arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 4)), elements=READINGS),
    stamps=st.lists(st.sampled_from([0.0, START, START + 1e-6, 2e11, np.nan]), min_size=1, max_size=3),
    span=st.sampled_from([(0, 400), (0, 1), (0, 120), (60, 70), (150, 400), (150, 151)]),
    robust=st.booleans(),
)
def test_no_input_leaves_a_nan_or_an_infinity(pattern, stamps, span, robust):
    batch = sensors(400, pattern.shape[1])
    count = span[1] - span[0]
    batch.values[slice(*span)] = np.resize(pattern, (count, pattern.shape[1]))
    batch.timestamps[slice(*span)] = np.resize(stamps, count)
    detector = Detector(robust=robust, accept_after=3000)
    result = detector.process(batch)
    scored = result.scores.reason == Reason.SCORED
    for figures in (result.scores.score, result.scores.pca_error, result.scores.autoencoder_error):
        np.testing.assert_array_equal(np.isfinite(figures), scored)
    causes = [cause for incident in result.incidents for cause in incident.causes]
    assert np.isfinite([(cause.share, cause.observed, cause.expected) for cause in causes]).all()
    assert detector.rows_unlearned == 0
    assert decode_state("checkpoint", detector.checkpoint())
    if snapshot := detector.snapshot():
        snapshot = load(snapshot.to_bytes())  # refuses any number that is not finite
        assert np.isfinite(snapshot.transform(batch)).all()
        assert np.isfinite(snapshot.explain(batch).expected).all()


def test_rows_without_readings_are_numbered_and_say_so():
    detector = Detector()
    run(detector, sensors(200))
    for rows in ([{"s0": None}], Batch((), np.empty((1, 0)))):
        assert detector.process(rows).scores.reason.tolist() == [Reason.NO_READINGS]
    detector.skip(8)
    assert detector.process(sensors(200)[:0]).first_row == 210


def test_finds_the_fault_of_a_real_pump():
    series = np.load(dataset("skab/valve1-14.npz"))
    outcome = run(
        Detector(), Batch(tuple(series["names"].tolist()), series["X"].astype(float), series["t"] * 1.0)
    )
    (incident,) = [
        each for each in outcome.incidents if series["y"][each.first_row : each.last_row + 1].any()
    ]
    assert any("Flow" in cause.feature for cause in incident.causes[:3])


@pytest.mark.parametrize("before", [0.0, 1e-300, 1e-60, 1.0, 1e100])
@pytest.mark.parametrize("after", [1e-300, 1.0, -1e100])
@pytest.mark.parametrize("noise", [0, 1])
def test_an_accepted_leap_of_any_size_leaves_a_model_that_opens(before, after, noise):
    batch = sensors(1600, 3)
    batch.values[:800, 1] *= before
    batch.values[800:, 1] = after * (1 + noise * batch.values[800:, 0])
    detector = Detector(accept_after=6000, use_autoencoder=False)
    for start in range(0, len(batch), 100):
        scores = detector.process(batch[start : start + 100]).scores.score
        assert load(detector.snapshot().to_bytes()).features == batch.features
    assert (scores < 1).all()


@pytest.mark.parametrize("before", [1e-2, 1e-6])
def test_a_feature_that_comes_alive_pages_once_and_is_then_watched_at_its_new_scale(before):
    batch = sensors(5000, 3)
    batch.values[:800, 1] *= before
    batch.values[4500:4550, 1] += 20 * batch.values[800:, 1].std()
    came_alive, broke = Detector(accept_after=6000).process(batch).incidents
    assert (came_alive.first_row, came_alive.resolution) == (800, "accepted")
    assert 4500 <= broke.first_row < 4510
