"""A stream's optional models: their settings, and the class that holds them."""

import numpy as np
import pytest
from pydantic import ValidationError

from eigenstream.formats.state import decode_state, encode_state
from eigenstream.models.extras import ExtraModels
from eigenstream.models.registry import CLASS_NAMES, OPTIONAL, ModelSettings, model_class
from tests.support.shapes import low_rank

FEATURES = tuple("abcdef")
BLOCKS = np.split(low_rank(600, 6, 3) * [1, 10, 100, 1, 1, 1], 6)
EVERYTHING = {name: {} for name in OPTIONAL} | {"cca": {"left": ["a", "c"]}}


def configured(models, extras=None, features=FEATURES):
    extras = ExtraModels() if extras is None else extras
    extras.configure(ModelSettings(**models), features, 500)
    return extras


def trained(models):
    extras = configured(models)
    for block in BLOCKS:
        extras.learn(block)
    return extras


def saved(extras, training=True):
    return encode_state("extras", extras.get_state(training))


@pytest.mark.parametrize("name", CLASS_NAMES)
def test_a_streams_defaults_are_the_estimators(name):
    estimator = model_class(name)()
    assert estimator.options_type().model_dump().items() <= estimator.get_params().items()


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"umap": {}}, "umap"),
        ({"ica": {"components": 3}}, "ica.components"),
        ({"ica": {"n_components": 0}}, "greater than or equal to 1"),
        ({"kernel_pca": {"gamma": float("nan")}}, "finite"),
        ({"kernel_pca": {"n_landmarks": 385}}, "at most 384"),
        ({"autoencoder": {"hidden": [8, 257]}}, "at most 256"),
        ({"autoencoder": {"hidden": [8] * 5}}, "at most 4 layers"),
        ({"ica": {"n_components": 33}}, "at most 32"),
        ({"autoencoder": {"steps": 33}}, "at most 32"),
        ({"conv_autoencoder": {"window": 10}}, "multiple of 4"),
        ({"cca": {"left": ["a"], "right": ["a"]}}, "twice"),
    ],
)
def test_bad_options_are_refused(models, message):
    with pytest.raises(ValidationError, match=message):
        ModelSettings(**models)


def test_settings_survive_json():
    settings = ModelSettings(
        **EVERYTHING, autoencoder={"hidden": [], "binary_features": ["0", 1]}, pca={"n_components": 0.9}
    )
    assert ModelSettings.model_validate_json(settings.model_dump_json()) == settings


def test_a_stream_without_them_holds_nothing():
    extras = trained({})
    assert (bool(extras), extras.nbytes, extras.get_state(), extras.quality) == (False, 0, {}, {})


def test_a_restart_after_every_block_changes_no_bit():
    extras = configured(EVERYTHING)
    for block in BLOCKS:
        extras.learn(block)
        extras = configured(EVERYTHING, ExtraModels.from_state(decode_state("extras", saved(extras))))
    assert saved(extras) == saved(trained(EVERYTHING))
    light = ExtraModels.from_state(decode_state("extras", saved(extras, training=False)))
    assert set(light.fitted) == set(light.quality) == set(OPTIONAL)
    assert light.quality == extras.quality


def test_quality_is_measured_before_learning():
    extras, first, second = configured({"ica": {}}), BLOCKS[0], BLOCKS[1][:, ::-1]
    extras.learn(first)
    assert extras.quality == {}
    extras.learn(second)
    scaled = (second - first.mean(axis=0)) / first.std(axis=0)
    axes = np.linalg.svd((first - first.mean(axis=0)) / first.std(axis=0))[2][:2]
    error = pytest.approx(np.square(scaled - scaled @ axes.T @ axes).mean(), rel=0.02)
    assert extras.quality == {"ica": {"n_components": 2, "error": error, "pca_error": error}}


def test_only_a_changed_model_starts_afresh():
    extras = configured({"ica": {"n_components": 3}, "cca": {}}, trained({"ica": {}, "cca": {}}))
    assert set(extras.fitted) == set(extras.quality) == {"cca"}
    assert not configured({"cca": {}}, extras, FEATURES[:4]).fitted


def test_a_model_that_cannot_learn_says_why_and_harms_no_other():
    extras = trained({"ica": {}, "cca": {"left": ["z"]}})
    assert set(extras.fitted) == {"ica"}
    assert '"z": not among' in extras.problems["cca"]
    extras.learn(np.full((2, 6), [[1e300], [0]]))
    assert "too large" in extras.problems["ica"]
    assert ExtraModels.from_state(decode_state("extras", saved(extras))).quality == extras.quality


def test_a_model_too_large_for_a_wide_stream_is_left_out():
    extras = configured({"ica": {}, "conv_autoencoder": {}}, features=tuple(map(str, range(500))))
    assert extras.problems == {"conv_autoencoder": "With 500 features, batch_size can be at most 8."}
