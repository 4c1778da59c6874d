import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles, svd
from sklearn.decomposition import PCA

from eigenstream import IncrementalPCA
from eigenstream.models import pca
from eigenstream.models.solvers import Spectrum, decompose_matrix
from tests.support.shapes import decaying, feed, low_rank

SKETCHES = ["randomized", "power"]


def assert_same_axes(ours, theirs):
    signs = np.sign((ours * theirs).sum(axis=1))[:, None]
    np.testing.assert_allclose(ours * signs, theirs, atol=1e-8, rtol=0)


def degrees_apart(ours, theirs):
    return np.degrees(subspace_angles(ours.T, theirs.T).max())


@given(
    cuts=st.sets(st.integers(1, 199), max_size=30),
    offset=st.sampled_from([0.0, 1e9]),
    standardize=st.booleans(),
    width=st.sampled_from([5, 130]),
)
def test_any_batching_equals_a_full_svd(cuts, offset, standardize, width):
    rows = decaying(200, width) + offset
    model = IncrementalPCA(4, standardize=standardize)
    for batch in np.split(rows, sorted(cuts)):
        model.partial_fit(batch)
    plain = (rows - offset) / ((rows - offset).std(axis=0) if standardize else 1)
    exact = PCA(4, svd_solver="full").fit(plain)
    assert_same_axes(model.components_, exact.components_)
    assert_same_axes(model.transform(rows).T, exact.transform(plain).T)
    for name in ("explained_variance_", "explained_variance_ratio_", "noise_variance_"):
        np.testing.assert_allclose(getattr(model, name), getattr(exact, name), rtol=1e-8)


@pytest.mark.parametrize("unit", [0.0, 1e-30, 1.0])
def test_repeated_variances_are_all_found_in_a_wide_matrix(unit):
    random = np.random.default_rng(0)
    for _ in range(30):
        variances = np.repeat(np.sort(random.random(128))[::-1], random.integers(1, 12, 128))[:128] * unit
        np.testing.assert_allclose(decompose_matrix(np.diag(variances), 8)[0], variances[:8], rtol=1e-10)


def test_features_in_very_different_units_stay_exact():
    rows, order = decaying(500, 40) * np.geomspace(1e5, 1e-5, 40), np.random.default_rng(0).permutation(40)
    model = feed(IncrementalPCA(), rows[:, order])
    assert_same_axes(model.components_, svd(rows - rows.mean(axis=0), lapack_driver="gesvd")[2][:, order])
    assert model.t2(rows[:, order]).mean() == pytest.approx(40 * 499 / 500)


def test_a_batch_may_be_overwritten_once_it_is_learned():
    rows = decaying(400, 5)
    model, reused = IncrementalPCA().fit(rows[:390]), np.empty((1, 5))
    for reused[0] in rows[390:]:
        model.partial_fit(reused)
    np.testing.assert_allclose(model.get_covariance(), np.cov(rows.T))


def test_errors_and_t2_match_their_definitions():
    rows = decaying(300, 6)
    model, exact = feed(IncrementalPCA(2), rows, 1), PCA(2).fit(rows)
    codes = exact.transform(rows)
    np.testing.assert_allclose(model.t2(rows), (codes**2 / exact.explained_variance_).sum(axis=1))
    residuals = rows - exact.inverse_transform(codes)
    np.testing.assert_allclose(model.reconstruction_error(rows), (residuals**2).mean(axis=1))


def test_t2_ignores_directions_without_variance():
    rows = low_rank(300, 6, 2, noise=0) * [1, 1, 0, 1, 1, 1]
    np.testing.assert_allclose(IncrementalPCA().fit(rows).t2(rows), IncrementalPCA(2).fit(rows).t2(rows))


@pytest.mark.parametrize("share", [0.3, 0.8, 0.999])
def test_a_share_of_the_variance_chooses_the_count(share):
    rows = decaying(500, 20)
    assert feed(IncrementalPCA(share), rows).n_components_ == PCA(share).fit(rows).n_components_


def test_whole_weights_repeat_rows():
    rows, weights = decaying(100, 5), np.arange(100) % 4
    model = IncrementalPCA().partial_fit(rows, sample_weight=weights)
    np.testing.assert_allclose(model.get_covariance(), np.cov(rows.T, fweights=weights))


@pytest.mark.parametrize("batch", [1, 7, 300])
def test_a_half_life_ages_rows_one_by_one(batch):
    rows, weights = decaying(300, 12), 0.5 ** (np.arange(300)[::-1] / 50)
    model = feed(IncrementalPCA(half_life=50), rows, batch)
    np.testing.assert_allclose(model.mean_, np.average(rows, axis=0, weights=weights))
    np.testing.assert_allclose(model.get_covariance(), np.cov(rows.T, aweights=weights))


@pytest.mark.parametrize("solver", ["full", *SKETCHES])
def test_components_keep_their_sign_while_they_turn_full_circle(solver):
    random, model, seen = np.random.default_rng(0), IncrementalPCA(2, half_life=200, solver=solver), []
    for angle in np.linspace(0, 2 * np.pi, 300):
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        seen.append(model.partial_fit(random.normal(size=(50, 2)) * [3, 1] @ turn).components_)
    assert (np.array(seen[1:]) * seen[:-1]).sum(axis=2).min() > 0.9


def test_features_come_and_go_without_loss():
    rows = decaying(400, 5)
    model = feed(IncrementalPCA(), rows[:201])
    model.select_features(np.array([4, -1, 0, 2]), mean=7.0, variance=4.0)
    feed(model, np.insert(rows[201:, [4, 0, 2]], 1, 7.0, axis=1))
    np.testing.assert_allclose(
        model.get_covariance()[np.ix_([0, 2, 3], [0, 2, 3])], np.cov(rows[:, [4, 0, 2]].T)
    )
    assert (model.mean_[1], model.var_[1]) == pytest.approx((7.0, 4.0 * 201 / 400))


def test_auto_changes_between_matrix_and_sketch_with_the_width(monkeypatch):
    monkeypatch.setattr(pca, "WIDEST_EXACT", 100)
    rows = low_rank(600, 110, 3)
    model = feed(IncrementalPCA(3), rows[:200, :100])
    model.select_features(np.array([*range(100), *[-1] * 10]))
    assert feed(model, rows[200:400]).nbytes < 100 * 100 * 8
    model.select_features(np.arange(50))
    assert degrees_apart(feed(model, rows[400:, :50]).components_, PCA(3).fit(rows[:, :50]).components_) < 1


def test_a_snapshot_resumes_where_the_model_was():
    rows = decaying(400, 10)
    resumed = IncrementalPCA.from_state(feed(IncrementalPCA(2), rows[:200]).get_state(training=False))
    np.testing.assert_allclose(feed(resumed, rows[200:]).get_covariance(), np.cov(rows.T))


def test_a_model_from_a_spectrum_takes_rows_in_their_own_units():
    spectrum = Spectrum(np.array([4.0, 1.0]), np.array([[0.6, 0.8], [-0.8, 0.6]]), 5.0)
    model = IncrementalPCA.from_spectrum(np.array([10.0, 20.0]), np.array([1.0, 5.0]), spectrum, 1, 100)
    assert model.transform([[13.0, 40.0]])[0, 0] == pytest.approx(5.0)
    assert model.explained_variance_ratio_ == pytest.approx([0.8])


@pytest.fixture(scope="module")
def wide():
    rows = decaying(700, 10_000)
    centred = rows - rows.mean(axis=0)
    return rows, np.linalg.eigvalsh(centred @ centred.T)[:-10].sum() / rows.size


@pytest.mark.parametrize("solver", ["auto", *SKETCHES])
def test_ten_thousand_features_need_no_square_matrix(wide, solver):
    rows, least_error = wide
    tracemalloc.start()
    model = feed(IncrementalPCA(10, solver=solver), rows, 50)
    model.transform(rows[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the matrix would be 800e6
    assert model.reconstruction_error(rows).mean() < 1.02 * least_error


@pytest.mark.parametrize("solver", SKETCHES)
def test_a_standardised_sketch_is_not_ruled_by_large_units(solver):
    rows = low_rank(1000, 200, 3)
    rows[:, :50] = 1e6 * np.random.default_rng(1).normal(size=(1000, 50))
    model = feed(IncrementalPCA(3, solver=solver, standardize=True), rows, 30)
    assert degrees_apart(model.components_, PCA(3).fit(rows / rows.std(axis=0)).components_) < 1


@pytest.mark.parametrize("solver", SKETCHES)
def test_planted_topics_are_recovered(solver):
    random, vocabularies = np.random.default_rng(0), np.arange(160).reshape(4, 40)
    counts = random.poisson(0.02, (1500, 2000)).astype(float)
    for words, share in zip(vocabularies, (0.5, 0.25, 0.13, 0.06), strict=True):
        counts[:, words] += random.poisson(1.0, (1500, 40)) * (random.random((1500, 1)) < share)
    components = feed(IncrementalPCA(4, solver=solver), counts).components_
    np.testing.assert_array_equal(np.sort(np.argsort(-np.abs(components), axis=1)[:, :40]), vocabularies)


@pytest.mark.parametrize("weakest", [1.0, 1e-2, 1e-5])
def test_a_sketch_finds_directions_far_weaker_than_the_first(weakest):
    random = np.random.default_rng(0)
    directions = np.linalg.qr(random.normal(size=(60, 20)))[0].T
    rows = (random.normal(size=(6000, 20)) * np.geomspace(2, weakest, 20)) @ directions
    sketch = feed(IncrementalPCA(4, solver="randomized"), rows, 300)
    exact = np.linalg.eigvalsh(np.cov(rows.T))[::-1]
    np.testing.assert_allclose(sketch.spectrum_.variances, exact[:20], rtol=1e-3)
