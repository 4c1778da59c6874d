"""What every estimator promises."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from eigenstream import (
    ICA,
    Autoencoder,
    CanonicalCorrelation,
    ConvAutoencoder,
    Curvilinear,
    IncrementalPCA,
    InputError,
    KernelPCA,
    StateError,
)
from eigenstream.formats.state import decode_state, encode_state
from eigenstream.models.registry import CLASS_NAMES
from tests.support.shapes import feed, low_rank

NETWORK = {"steps": 2, "fit_steps": 2, "buffer_size": 50}
MODELS = {
    "pca": IncrementalPCA(2),
    "pca-standardized": IncrementalPCA(0.9, standardize=True, half_life=200),
    "pca-randomized": IncrementalPCA(2, solver="randomized"),
    "pca-power": IncrementalPCA(2, solver="power"),
    "autoencoder": Autoencoder(**NETWORK),
    "autoencoder-regularised": Autoencoder(
        3, noise=0.1, masking=0.1, sparsity=0.2, contraction=0.1, l1=1e-4, l2=1e-4, half_life=200, **NETWORK
    ),
    "kernel_pca": KernelPCA(n_landmarks=16, buffer_size=100),
    "ica": ICA(buffer_size=100, half_life=200),
    "curvilinear": Curvilinear(n_landmarks=16, buffer_size=100),
    "cca": CanonicalCorrelation(),
    "conv_autoencoder": ConvAutoencoder(window=4, channels=4, **NETWORK),
}
ROWS = low_rank(400, 6, 3) * [1, 10, 100, 1, 1, 0.01] + 50


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


def saved(model, training=True):
    return encode_state("model", model.get_state(training))


def reloaded(model, training=True):
    return type(model).from_state(decode_state("model", saved(model, training)))


def assert_finite(model, rows):
    assert np.isfinite(model.transform(rows)).all()
    assert np.isfinite(model.reconstruction_error(rows)).all()
    reloaded(model)  # refuses a NaN or an infinity anywhere


def test_every_registered_model_is_under_contract():
    assert {type(model).__name__ for model in MODELS.values()} == set(CLASS_NAMES.values())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(model):
    exempt, repeats = {}, "check_sample_weight_equivalence_on_dense_data"
    if isinstance(model, CanonicalCorrelation):
        exempt[repeats] = "The check has more features than rows, where CCA has no single answer."
    elif not isinstance(model, IncrementalPCA):
        exempt[repeats] = "Weights are chances of being drawn."
    elif model.half_life:
        exempt[repeats] = "Repeated rows age the others."
    if isinstance(model, ConvAutoencoder):
        checks = ("check_methods_sample_order_invariance", "check_methods_subset_invariance")
        exempt |= dict.fromkeys(checks, "A code depends on the rows before it.")
    check_estimator(model, expected_failed_checks=exempt)


def test_shapes(model):
    codes = feed(model, ROWS).transform(ROWS)
    assert codes.shape == (400, model.n_components_)
    assert model.inverse_transform(codes).shape == ROWS.shape
    assert model.reconstruction_error(ROWS).shape == (400,)
    assert model.n_samples_seen_ == 400
    with pytest.raises(InputError, match="Expected codes of"):
        model.inverse_transform(np.zeros((1, 7)))


def test_nothing_answers_before_learning(model):
    with pytest.raises(NotFittedError):
        model.transform(ROWS)
    assert saved(reloaded(model)) == saved(model)


def test_saving_loading_and_reading_change_no_bit(model):
    disturbed = clone(model)
    for block in np.split(ROWS, [1, 2, 5, 40, 41, 200, 390]):
        model.partial_fit(block)
        disturbed = reloaded(disturbed.partial_fit(block))
        disturbed.transform(ROWS)
        disturbed.get_state(training=False)
    assert saved(disturbed) == saved(model)


def test_a_snapshot_answers_alike_and_can_go_on_learning(model):
    light = reloaded(feed(model, ROWS), training=False)
    np.testing.assert_array_equal(light.transform(ROWS), model.transform(ROWS))
    np.testing.assert_array_equal(light.reconstruction_error(ROWS), model.reconstruction_error(ROWS))
    assert saved(reloaded(light)) == saved(light)
    assert_finite(feed(light, ROWS), ROWS)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS[:1],
        np.tile(ROWS[0], (60, 1)),
        ROWS * [1, 0, 1, 0, 1, 1],
        ROWS + 1e12,
        ROWS * 1e-200,
        ROWS * 1e100,
        ROWS // 200,
    ],
    ids=["one row", "identical", "constant columns", "offset", "tiny", "huge", "few values"],
)
def test_awkward_rows_give_finite_results(model, rows):
    assert_finite(feed(model, rows), rows)


@pytest.mark.parametrize("reading", [1e300, np.nan, np.inf])
def test_a_block_that_cannot_be_learned_changes_nothing(model, reading):
    before, bad = saved(feed(model, ROWS)), ROWS[:20].copy()
    bad[3, 2] = reading
    with pytest.raises(InputError, match=r'too large|Row 3, feature "2"'):
        model.partial_fit(bad)
    assert saved(model) == before


def test_rows_of_no_weight_teach_nothing(model):
    twin, weights = clone(model), np.repeat([1.0, 0.0, 1.0], [150, 50, 200])
    spoiled = np.where(weights[:, None] > 0, ROWS, 1e6)
    model.partial_fit(ROWS, sample_weight=weights)
    twin.partial_fit(spoiled, sample_weight=weights)
    np.testing.assert_allclose(twin.transform(ROWS), model.transform(ROWS), atol=1e-9)


@pytest.mark.parametrize("weight", [1e-9, 1e9])
def test_uniformly_small_or_large_weights_still_teach(model, weight):
    model.partial_fit(ROWS, sample_weight=np.full(400, weight))
    assert_finite(model, ROWS)
    assert model.transform(ROWS).std() > 0


def test_memory_is_bounded(model):
    early = len(saved(feed(model, ROWS, 400)))
    assert len(saved(feed(model, np.tile(ROWS, (8, 1)), 800))) < 1.2 * early


def test_dataframes_keep_their_names(model):
    frame = pd.DataFrame(ROWS, columns=list("abcdef"))
    model = reloaded(model.fit(frame)).set_output(transform="pandas")
    assert list(model.transform(frame).columns) == list(model.get_feature_names_out())
    with pytest.raises(ValueError, match="feature names"):
        model.transform(frame[list("bacdef")])


@pytest.mark.filterwarnings("error")
def test_a_streams_model_matches_columns_by_name(model):
    model.name_features(list("abcdef"))
    model.learn(ROWS)
    model, frame = reloaded(model, training=False), pd.DataFrame(ROWS, columns=list("abcdef"))
    np.testing.assert_array_equal(
        model.transform(frame.assign(note="x").iloc[:, ::-1]), model.transform(ROWS)
    )
    with pytest.raises(InputError, match='"c": this column is missing'):
        model.transform(frame.drop(columns="c"))
    with pytest.raises(InputError, match="6 features, got 5"):
        model.transform(ROWS[:, :5])


def array_slots(state):
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        if isinstance(value, np.ndarray) and value.size:
            yield state, key
        elif isinstance(value, dict | list):
            yield from array_slots(value)


@pytest.mark.parametrize("training", [True, False])
def test_damage_to_any_saved_array_is_refused(model, training):
    state = decode_state("model", saved(feed(model, ROWS), training))
    for holder, key in array_slots(state):
        sound = holder[key]
        for damaged in (sound[..., :-1], sound * np.nan, sound[None], "text"):
            holder[key] = damaged
            with pytest.raises(StateError):
                type(model).from_state(state)
        holder[key] = sound


def test_a_bad_option_is_named(model):
    with pytest.raises(InputError, match="n_components"):
        clone(model).set_params(n_components=-1).fit(ROWS)
    with pytest.raises(InputError, match="half_life"):
        model.set_params(half_life=0).fit(ROWS)


def loaded_by(code, *arguments):
    script = f"import sys\n{code}\nprint(*{{'numpy', 'sklearn', 'torch'}} & set(sys.modules))"
    return set(subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split())


def test_importing_the_package_loads_nothing_heavy():
    assert loaded_by("import eigenstream, eigenstream.errors") == set()
    assert loaded_by("import eigenstream.models.extras") == {"numpy"}


def test_inference_loads_no_torch(tmp_path):
    states = [[type(model).__name__, clone(model).fit(ROWS).get_state()] for model in MODELS.values()]
    (tmp_path / "models").write_bytes(encode_state("models", {"models": states}))
    code = """
import eigenstream, numpy
from eigenstream.formats.state import decode_state
for name, state in decode_state("models", open(sys.argv[1], "rb").read())["models"]:
    getattr(eigenstream, name).from_state(state).reconstruction_error(numpy.ones((9, 6)))
"""
    assert loaded_by(code, tmp_path / "models") == {"numpy", "sklearn"}
