import re
from statistics import median

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from eigenstream import Autoencoder, ConvAutoencoder, IncrementalPCA, InputError
from eigenstream.formats.state import encode_state
from eigenstream.models.conv_autoencoder import convolve, convolve_transposed
from eigenstream.models.training import Adam, descend
from tests.support.shapes import curved, feed, low_rank, parabola, waves

ROWS, UNSEEN = np.split(curved(11_000), [10_000])


@pytest.fixture(scope="module")
def plain():
    return feed(Autoencoder(6), ROWS)


def error_against_clean(model, corrupted):
    return np.square(model.inverse_transform(model.transform(corrupted)) - UNSEEN).mean()


def weights(model):
    return np.concatenate([layer.weights.ravel() for half in model.layers_ for layer in half])


@pytest.mark.parametrize("options", [{}, {"hidden": (32, 16), "activation": "relu"}], ids=["default", "deep"])
def test_it_beats_pca_on_curved_rows(options):
    error = feed(Autoencoder(2, **options), ROWS).reconstruction_error(UNSEEN).mean()
    assert error < IncrementalPCA(2).fit(ROWS).reconstruction_error(UNSEEN).mean() / 10


def test_the_published_parabola():
    """Neel Mishra, "Autoencoders" (2026), reports 0.666563 for PCA and 0.031774 for this network."""
    known, midpoints = parabola()
    assert IncrementalPCA(1).fit(known).reconstruction_error(midpoints).mean() == pytest.approx(
        0.666563, abs=1e-6
    )
    network = {"hidden": (12,), "batch_size": len(known), "steps": 0, "fit_steps": 5000}
    models = [Autoencoder(1, random_state=seed, **network).fit(known) for seed in range(5)]
    assert median(model.reconstruction_error(midpoints).mean() for model in models) < 0.031774 / 2


def test_a_linear_network_finds_the_subspace_of_pca():
    rows = low_rank(3000, 10, 3)
    decoder = Autoencoder(3, hidden=(), standardize=False).fit(rows).layers_[1][0].weights
    assert np.degrees(subspace_angles(decoder.T.astype(float), PCA(3).fit(rows).components_.T)).max() < 1


def test_denoising_beats_plain_on_noisy_rows(plain):
    noisy = UNSEEN + 0.3 * np.random.default_rng(1).normal(size=UNSEEN.shape)
    assert (
        error_against_clean(feed(Autoencoder(6, noise=0.4), ROWS), noisy)
        < error_against_clean(plain, noisy) / 2
    )


def test_masking_beats_plain_on_blanked_rows(plain):
    blanked = np.where(np.random.default_rng(1).random(UNSEEN.shape) < 0.25, ROWS.mean(axis=0), UNSEEN)
    model = feed(Autoencoder(6, masking=0.25), ROWS)
    assert error_against_clean(model, blanked) < error_against_clean(plain, blanked) / 2


def test_sparse_units_fire_on_a_tenth_of_rows():
    model = feed(Autoencoder(20, sparsity=0.1), ROWS)
    np.testing.assert_allclose((model.transform(UNSEEN) > 0.5).mean(axis=0), 0.1, atol=0.04)
    assert model.reconstruction_error(UNSEEN).mean() < UNSEEN.var(axis=0).mean() / 10


def test_contraction_shrinks_the_jacobian_and_not_just_the_code(plain):
    def squared_jacobian(model):
        codes = model.transform(UNSEEN)
        slopes = [(model.transform(UNSEEN + nudge) - codes) / 1e-6 for nudge in 1e-6 * np.eye(12)]
        return np.square(slopes).mean() / np.array([1, codes.var(axis=0).sum()])

    assert (squared_jacobian(feed(Autoencoder(6, contraction=0.1), ROWS)) < squared_jacobian(plain) / 2).all()


def test_weight_penalties_shrink_weights(plain):
    assert np.square(weights(feed(Autoencoder(6, l2=1e-3), ROWS))).sum() < np.square(weights(plain)).sum() / 2
    assert (np.abs(weights(feed(Autoencoder(6, l1=1e-3), ROWS))) < 0.01).mean() > 0.7


def test_an_overcomplete_code_needs_a_regulariser():
    with pytest.raises(InputError, match="would only copy"):
        Autoencoder(12).partial_fit(ROWS[:10])
    assert Autoencoder(20, noise=0.1).partial_fit(ROWS[:10]).transform(UNSEEN).shape == (1000, 20)


def test_on_off_features_come_back_as_probabilities():
    frame = pd.DataFrame(
        {"a": 100 * ROWS[:, 0], "on": 1.0 * (ROWS[:, 0] > ROWS[:, 0].mean()), "b": ROWS[:, 1]}
    )
    model = feed(Autoencoder(2, binary_features=["on"]), frame, 500)
    restored = model.inverse_transform(model.transform(frame))
    assert 0 <= restored[:, 1].min() < 0.01 < 0.99 < restored[:, 1].max() <= 1
    assert (restored[:, 1].round() == frame.on).mean() > 0.98
    assert np.corrcoef(restored[:, 0], frame.a)[0, 1] > 0.99
    with pytest.raises(InputError, match='"off": not among'):
        Autoencoder(2, binary_features=["off"]).fit(frame)


def test_t2_follows_further_learning():
    looked, unlooked = (Autoencoder(6).partial_fit(UNSEEN[:100]) for _ in range(2))
    looked.t2(UNSEEN)
    for model in (looked, unlooked):
        model.partial_fit(UNSEEN[100:])
    np.testing.assert_array_equal(looked.t2(UNSEEN), unlooked.t2(UNSEEN))


def test_t2_is_near_the_code_size_on_normal_rows_and_survives_a_snapshot(plain):
    assert plain.t2(UNSEEN).mean() == pytest.approx(6, rel=0.2)
    np.testing.assert_allclose(
        Autoencoder.from_state(plain.get_state(training=False)).t2(UNSEEN), plain.t2(UNSEEN)
    )


def test_features_come_and_go_without_a_reset(plain):
    model, order = Autoencoder.from_state(plain.get_state()), np.arange(12)[::-1]
    model.select_features(np.array([*order, -1]), variance=1.0)
    rows = np.column_stack([ROWS[:, order], ROWS[:, 0] + ROWS[:, 1]])
    np.testing.assert_allclose(model.transform(rows), plain.transform(ROWS), atol=1e-9)
    model.select_features(np.arange(1, 13))
    assert feed(model, rows[:5000, 1:]).reconstruction_error(rows[5000:, 1:]).mean() < 0.03


def test_a_scaled_copy_takes_rows_in_their_own_units():
    model, mean, scale = (
        feed(Autoencoder(2, standardize=False), ROWS[:300]),
        np.arange(12.0),
        np.arange(1.0, 13),
    )
    restored = model.with_scaling(mean, scale).reconstruct(UNSEEN * scale + mean)
    np.testing.assert_allclose(restored, model.reconstruct(UNSEEN) * scale + mean)


def test_an_unscaled_overflow_changes_nothing():
    model = feed(Autoencoder(2, standardize=False, activation="relu"), ROWS[:300])
    before = encode_state("model", model.get_state())
    for reading in (9e11, 1e300):
        with pytest.raises(InputError, match="nothing was learned"):
            model.partial_fit(np.full((5, 12), reading))
    assert encode_state("model", model.get_state()) == before


def test_training_ignores_and_keeps_torchs_global_state():
    threads, states = torch.get_num_threads(), []
    for count in (3, threads):
        torch.set_num_threads(count)
        torch.manual_seed(count)
        with torch.no_grad():
            states.append(encode_state("model", feed(Autoencoder(noise=0.1), ROWS[:300]).get_state()))
        assert torch.get_num_threads() == count
    assert states[0] == states[1]


def test_training_takes_one_thread_also_under_threadpoolctl():
    def loss(tensors, torch):
        counts.update(
            re.findall(r"(?:get_num|get_max)_threads\(\) : (\d+)", torch.__config__.parallel_info())
        )
        return tensors[0].sum()

    threads, counts = torch.get_num_threads(), set()
    torch.set_num_threads(2)
    with threadpool_limits(1):
        descend(Adam.start(np.ones(2, np.float32)), [(2,)], loss, [0.1])
    torch.set_num_threads(threads)
    assert counts == {"1"}


def test_adam_agrees_with_torchs():
    gradients = np.random.default_rng(0).normal(size=(20, 5)).astype(np.float32)
    ours, theirs = Adam.start(np.ones(5, np.float32)), torch.ones(5)
    optimiser = torch.optim.Adam([theirs], 0.01, betas=(0.9, 0.99))
    for gradient in gradients:
        ours, theirs.grad = ours.step(gradient, 0.01), torch.tensor(gradient)
        optimiser.step()
    np.testing.assert_allclose(ours.parameters, theirs, rtol=1e-5)


def test_convolutions_agree_with_torchs():
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(2, 8, 5)), random.normal(size=(3, 5, 2, 4))  # taps, in, parity, out
    series, functional = torch.tensor(x).transpose(1, 2), torch.nn.functional
    plain = functional.conv1d(series, torch.tensor(kernel[:, :, 0].T), padding=1)
    np.testing.assert_allclose(convolve(x, kernel[:, :, 0].reshape(15, 4), 0, np), plain.transpose(1, 2))
    six_taps = torch.tensor(kernel[::-1].transpose(1, 3, 0, 2).reshape(5, 4, 6))
    transposed = functional.conv_transpose1d(series, six_taps, stride=2, padding=2)
    np.testing.assert_allclose(
        convolve_transposed(x, kernel.reshape(15, 8), 0, np), transposed.transpose(1, 2)
    )


def test_a_changed_waveform_is_caught_though_every_row_looks_normal():
    history, normal, faster = waves(5000), waves(500, seed=1), waves(500, period=12.1, seed=1)
    by_row, by_window = feed(Autoencoder(1), history), feed(ConvAutoencoder(), history, 50)
    assert by_row.reconstruction_error(faster).mean() < 1.5 * by_row.reconstruction_error(normal).mean()
    assert by_window.reconstruction_error(faster).min() > 10 * by_window.reconstruction_error(normal).max()


def test_windows_span_batches():
    rows = waves(300)
    model = feed(ConvAutoencoder(steps=1), rows[:200], 3)
    assert len(model.get_state()["model"]["buffer"]) > 100
    np.testing.assert_allclose(
        model.window_errors(rows[200:], continuing=True), model.window_errors(rows)[200:]
    )
    np.testing.assert_allclose(model.reconstruct_next(rows[200:]), model.reconstruct(rows)[200:])
