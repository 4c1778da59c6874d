"""The autoencoder's variants, chosen through a stream's settings."""

from functools import cache

import numpy as np
import pytest

from eigenstream import Detector
from eigenstream.batch import Batch
from tests.support.pump import FEATURES, with_fault

FAULT = 1400
VARIANTS = [
    {"hidden": [64, 16]},
    {"hidden": []},
    {"noise": 0.3},
    {"masking": 0.2},
    {"sparsity": 0.1},
    {"contraction": 0.1},
    {"l1": 0.001},
    {"l2": 0.001},
    {"n_components": 12, "noise": 0.3},
    {"binary_features": ["valve"]},
]


def pump_with_a_valve():
    values = with_fault(FAULT + 100, FAULT, FAULT + 100)
    return Batch(
        (*FEATURES, "valve"), np.column_stack([values, values[:, 0] > np.median(values[:, 0])]), None
    )


def run(options):
    return Detector(models={"autoencoder": options}).process(pump_with_a_valve())


@cache
def plain():
    return run(None)


def test_an_option_that_is_not_given_keeps_the_streams_default():
    np.testing.assert_array_equal(run({}).scores.score, plain().scores.score)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_each_variant_moves_the_score_and_finds_the_fault(options):
    result = run(options)
    assert np.nanmax(np.abs(result.scores.score - plain().scores.score)) > 0.01
    [incident] = result.incidents
    assert FAULT <= incident.first_row < FAULT + 20
    assert incident.causes[0].feature == "temperature"


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_a_stream_scores_with_the_network_that_its_snapshot_serves(options):
    detector, batch = Detector(models={"autoencoder": options}), pump_with_a_valve()
    detector.process(batch[:1000])
    snapshot, later = detector.snapshot(), batch[1000:FAULT]
    model = snapshot.models["autoencoder"]
    residuals = (later.values - model.decode(model.encode(later.values))) / snapshot.scale
    np.testing.assert_allclose(
        snapshot.score(later).autoencoder_error, np.square(residuals).mean(axis=1), rtol=1e-2, atol=1e-4
    )
