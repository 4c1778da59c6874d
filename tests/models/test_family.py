"""Kernel PCA, ICA, curvilinear components, CCA and t-SNE, each on the data that it is for."""

import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.manifold import trustworthiness
from sklearn.metrics import silhouette_score

from eigenstream import (
    ICA,
    CanonicalCorrelation,
    Curvilinear,
    IncrementalPCA,
    InputError,
    KernelPCA,
    tsne_map,
)
from eigenstream.models.options import TSNEOptions
from eigenstream.models.replay import resample
from tests.support.shapes import decaying, feed, rings, sources, spiral_sheet


def correlations(ours, theirs):
    return np.corrcoef(ours.T, theirs.T)[: ours.shape[1], ours.shape[1] :]


def test_kernel_pca_separates_rings():
    (rows, ring), (unseen, unseen_ring) = rings(3000), rings(1000, seed=1)

    def accuracy(model):
        classifier = LogisticRegression().fit(feed(model, rows).transform(rows), ring)
        return classifier.score(model.transform(unseen), unseen_ring)

    assert accuracy(KernelPCA()) > 0.99
    assert accuracy(IncrementalPCA(2)) < 0.6


def test_kernel_pca_agrees_with_the_exact_method():
    rows, unseen = rings(600)[0] * [1.5, 1], rings(200, seed=1)[0] * [1.5, 1]
    exact = decomposition.KernelPCA(3, kernel="rbf", gamma=1.0, random_state=0).fit(rows).transform(unseen)
    model = KernelPCA(3, gamma=1.0, standardize=False)
    np.testing.assert_allclose(np.abs(model.fit(rows).transform(unseen)), np.abs(exact), atol=1e-3)
    assert model.reconstruction_error(unseen).mean() < 0.01


def test_ica_recovers_sources_in_a_stable_order_and_sign():
    truth, model, seen = sources(8000), ICA(3), []
    rows = truth @ np.random.default_rng(0).normal(size=(3, 5)) * [1, 10, 100, 1, 1] + 7
    for block in np.split(rows, 16):
        seen.append(correlations(feed(model, block, 20).transform(rows), truth))
    assert np.abs(seen[-1]).max(axis=1).min() > 0.99
    assert np.abs(np.diff(seen, axis=0)).max() < 0.2
    np.testing.assert_allclose(model.components_ @ model.mixing_, np.eye(3), atol=1e-8)


def test_ica_follows_a_mixture_that_turns():
    truth, angles = sources(60_000)[:, :2], np.linspace(0, np.pi / 2, 60_000)
    turned = (truth[:, 0] + 1j * truth[:, 1]) * np.exp(1j * angles)
    rows, model, matches = np.column_stack([turned.real, turned.imag]), ICA(half_life=1000), []
    for block, block_truth in zip(np.split(rows, 60), np.split(truth, 60), strict=True):
        matches.append(correlations(feed(model, block, 200).transform(block), block_truth))
    assert (np.array(matches) * matches[0].round()).sum(axis=2).min() > 0.99


def test_curvilinear_unrolls_a_spiral_sheet_and_holds_its_map_still():
    rows, (unseen, along) = spiral_sheet(6000)[0], spiral_sheet(1000, seed=1)
    model = feed(Curvilinear(), rows[:3000], 500)
    earlier, codes = model.transform(unseen), feed(model, rows[3000:], 500).transform(unseen)
    flat = IncrementalPCA(2).fit(rows).transform(unseen)
    assert trustworthiness(unseen, codes, n_neighbors=10) > max(
        0.98, trustworthiness(unseen, flat, n_neighbors=10)
    )
    assert LinearRegression().fit(codes, along).score(codes, along) > 0.95
    assert 0 < np.square(codes - earlier).mean() < 0.02 * codes.var()
    assert model.reconstruction_error(unseen).mean() < 0.02 * unseen.var(axis=0).mean()


@pytest.mark.parametrize("batch", [1, 37, 400])
def test_cca_equals_the_batch_solution(batch):
    frame = pd.DataFrame(decaying(400, 8) * np.geomspace(1e-3, 1e3, 8) + 100, columns=list("abcdefgh"))
    left, right = list("gab"), list("chde")
    model = feed(CanonicalCorrelation(2, left=left, right=right), frame, batch)
    # Björck and Golub's method, which forms no covariance.
    first, second = (np.linalg.qr(frame[group] - frame[group].mean())[0] for group in (left, right))
    turn_first, exact, turn_second = np.linalg.svd(first.T @ second)
    variates = np.hstack([first @ turn_first[:, :2], second @ turn_second[:2].T]) * np.sqrt(399)
    codes = model.transform(frame)
    np.testing.assert_allclose(model.correlations_, exact[:2], atol=1e-8)
    np.testing.assert_allclose(np.abs(codes), np.abs(variates), atol=1e-6)
    np.testing.assert_allclose(np.diag(correlations(codes[:, :2], codes[:, 2:])), exact[:2], atol=1e-8)
    np.testing.assert_allclose(
        model.inverse_transform(codes), LinearRegression().fit(codes, frame).predict(codes)
    )


def test_cca_keeps_its_signs():
    rows, model = decaying(3000, 6), CanonicalCorrelation()
    seen = [model.partial_fit(block).transform(rows) for block in np.split(rows, 30)]
    assert (np.array(seen[1:]) * seen[:-1]).mean(axis=1).min() > 0.5


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"left": [0], "right": [0]}, "twice"),
        ({"left": [9]}, "not among"),
        ({"left": [0, 1, 2]}, "two groups"),
    ],
)
def test_cca_refuses_bad_groups(groups, message):
    with pytest.raises(InputError, match=message):
        CanonicalCorrelation(**groups).fit(decaying(10, 3))


def test_tsne_separates_operating_modes_in_a_bounded_sample():
    random, modes = np.random.default_rng(0), np.arange(5000) // 1250
    rows = (3 * random.normal(size=(4, 20))[modes] + random.normal(size=(5000, 20))) * np.geomspace(
        1, 1e6, 20
    )
    rows[random.random(rows.shape) < 0.02] = np.nan
    chosen, points = tsne_map(rows, TSNEOptions(max_rows=200))
    assert points.shape == (200, 2)
    assert silhouette_score(points, modes[chosen]) > 0.7


@pytest.mark.parametrize("rows", [[[1, 2], [1, 2]], [[1], [2]], [[1e300, np.nan], [0, np.nan], [5, np.nan]]])
def test_tsne_of_awkward_rows_is_finite(rows):
    assert np.isfinite(tsne_map(rows).points).all()


@pytest.mark.parametrize("batch", [10, 1000, 20_000])
def test_the_sample_is_even_however_rows_are_batched(batch):
    random, sample = np.random.default_rng(0), np.empty(0)
    for block in np.split(np.arange(20_000.0), 20_000 // batch):
        sample = resample(sample, block, None, capacity=1000, total_weight=block[-1] + 1, random=random)
    assert 900 < len(set(sample)) == len(sample) <= 1000
    np.testing.assert_allclose(np.histogram(sample, 4, (0, 20_000))[0], 250, atol=50)


def test_the_sample_is_never_empty_and_shrinks_with_its_capacity():
    rows, random = np.arange(100.0), np.random.default_rng(0)
    assert len(resample(rows[:0], rows, None, capacity=2, total_weight=1e9, random=random)) == 1
    assert len(resample(rows, rows, None, capacity=90, total_weight=200, random=random)) == 90
