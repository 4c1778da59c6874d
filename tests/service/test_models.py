import numpy as np
import onnxruntime
import pandas as pd
import pytest

import eigenstream
from tests.support.pump import FEATURES, column, healthy
from tests.support.service import path_of


@pytest.fixture
def path(api, stream):
    api.feed(stream, healthy(1500), FEATURES)
    return path_of(stream)


def table(values):
    return {"features": FEATURES, "rows": values.tolist()}


def test_the_pca_is_exact(api, stream):
    settings = {"n_components": 3, "half_life_rows": None, "robust": False, "detect_counters": False}
    api.put(path_of(stream), json=settings).raise_for_status()
    values = healthy(2000)
    api.feed(stream, values, batch=333)

    model = api.json(f"{path_of(stream)}/components")
    learned = values[: model["rows_learned"]]
    _, singular, axes = np.linalg.svd((learned - model["mean"]) / model["scale"], full_matrices=False)
    assert model["rows_learned"] > 1500
    np.testing.assert_allclose(model["mean"], learned.mean(axis=0))
    np.testing.assert_allclose(np.abs(np.array(model["components"]) @ axes[:3].T), np.eye(3), atol=1e-8)
    np.testing.assert_allclose(model["explained_variance"], singular[:3] ** 2 / (len(learned) - 1))


def test_versions_keep_their_signs_and_report_drift(api, stream, path):
    before = api.json(f"{path}/components")
    api.feed(stream, healthy(1500, seed=1), FEATURES)
    after = api.json(f"{path}/components")

    assert after["version"] > before["version"]
    assert np.dot(after["components"][0], before["components"][0]) > 0.9
    assert 0 <= after["drift_degrees"] <= 90
    assert api.json(f"{path}/components", version=before["version"]) == before


@pytest.mark.parametrize("model", ["pca", "autoencoder"])
def test_a_download_matches_the_service(api, path, model, tmp_path):
    rows = healthy(20, seed=5)
    coded = api.post(f"{path}/transform", params={"model": model}, json=table(rows)).json()
    back = api.post(f"{path}/inverse-transform", params={"model": model}, json=coded).json()
    (file := tmp_path / "model").write_bytes(api.get(f"{path}/snapshots/{coded['version']}").content)

    estimator = eigenstream.load(file).models[model]
    codes = estimator.transform(pd.DataFrame(rows, columns=FEATURES))
    np.testing.assert_allclose(coded["codes"], codes, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(back["rows"], estimator.inverse_transform(codes), rtol=1e-5)
    assert np.abs(back["rows"] - rows).mean() < np.abs(rows - rows.mean(axis=0)).mean()


def test_a_trial_score_learns_nothing(api, path):
    before, rows = api.json(path), healthy(30, seed=5)
    rows[15:, 0] += 30
    scores = column(api.post(f"{path}/score", json=table(rows)).json()["score"])

    assert scores[:15].max() < 1 < scores[-1]
    assert api.json(path) == before


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("transform?model=nope", {"flow": 1}, 422, "nope"),
        ("transform?version=999", {"flow": 1}, 404, "no snapshot 999"),
        ("inverse-transform", {"codes": [[1], [1, 2]]}, 422, "Row 1"),
        ("inverse-transform", {"codes": [[1] * 50]}, 422, "code"),
        ("inverse-transform", {"codes": [[]] * 600_000}, 413, "limit"),
        ("snapshots", {"not": "a snapshot"}, 422, "snapshot"),
    ],
)
def test_misuse_is_explained(api, path, route, body, status, words):
    response = api.post(f"{path}/{route}", json=body)
    assert (response.status_code, words in response.json()["detail"]) == (status, True)


def test_codes_are_read_no_further_than_the_first_error(api, path):
    detail = api.post(f"{path}/inverse-transform", json={"codes": [["a", "b"], ["c", "d"]]}).json()["detail"]
    assert (detail.startswith("codes.0.0:"), detail.count("codes.")) == (True, 1)


def test_there_are_no_components_before_learning(api, stream):
    api.feed(stream, healthy(1))
    assert api.get(f"{path_of(stream)}/components").status_code == 409


def test_rolling_back(api, stream, path):
    old = api.json(f"{path}/components")
    api.feed(stream, healthy(1500, seed=1) * 1.01, FEATURES)

    restored = api.post(f"{path}/snapshots/{old['version']}/restore")

    now = api.json(f"{path}/components")
    assert (restored.status_code, restored.json()["version"]) == (200, now["version"])
    assert now["version"] > old["version"]
    np.testing.assert_allclose(now["mean"], old["mean"])
    assert api.push(stream, healthy(1), FEATURES).json()["first_row"] == 3000


def test_an_upload_starts_a_device_warm(api, stream, path):
    file = api.get(f"{path}/snapshots/{api.json(path)['version']}").content

    assert api.post(f"{path}-new/snapshots", content=file).json()["state"] == "normal"
    scored = api.push(f"{stream}-new", healthy(5, seed=3), FEATURES, params={"wait": True}).json()
    assert scored["row"] == [0, 1, 2, 3, 4]
    assert (column(scored["score"]) < 1).all()


def test_a_reset_keeps_the_history(api, stream, path):
    api.put(path, json={"baseline": api.json(path)["version"]}).raise_for_status()
    assert api.post(f"{path}/reset").json()["state"] == "warming_up"
    assert api.feed(stream, healthy(300) + 50, FEATURES)["state"] == "normal"
    assert len(api.scores(stream)["row"]) == 1800
    assert min(api.json(f"{path}/components")["mean"]) > 60


def test_freezing_and_resuming(api, stream, path):
    api.put(path, json={"learning": False}).raise_for_status()
    frozen = api.feed(stream, healthy(1, seed=1), FEATURES)["rows_learned"]
    assert api.feed(stream, healthy(1000, seed=2), FEATURES)["rows_learned"] == frozen

    api.put(path, json={"learning": True})
    assert api.feed(stream, healthy(1000, seed=3), FEATURES)["rows_learned"] > frozen


def test_a_pinned_snapshot_outlasts_retention(api, stream, path):
    pinned = api.json(path)["version"]
    api.put(f"{path}/snapshots/{pinned}/pin").raise_for_status()
    for seed in range(45):
        api.push(stream, healthy(600, seed), FEATURES, params={"wait": True})

    kept = api.json(f"{path}/snapshots")["snapshots"]
    assert [each["version"] for each in kept if each["pinned"]] == [pinned]
    assert len(kept) == 33 < kept[-1]["version"]
    assert [each["version"] for each in kept[-16:]] == list(
        range(kept[-1]["version"] - 15, kept[-1]["version"] + 1)
    )


@pytest.mark.parametrize("model", ["tsne", "pca"])
def test_a_map_separates_operating_modes(api, stream, model):
    modes = np.arange(900) // 10 % 2
    api.feed(stream, healthy(900) + 15 * modes[:, None], FEATURES)

    page = api.json(f"{path_of(stream)}/map", model=model, limit=200)

    distances = np.linalg.norm(column(page["codes"])[:, None] - page["codes"], axis=2)
    assert page["row"] == list(range(700, 900))
    assert (modes[700:][distances.argsort()[:, 1]] == modes[700:]).all()


def test_a_setting_turns_another_model_on(api, stream):
    api.put(path_of(stream), json={"models": {"ica": {"n_components": 2}}}).raise_for_status()
    api.feed(stream, healthy(1500), FEATURES)

    assert column(api.json(f"{path_of(stream)}/codes", model="ica", limit=7)["codes"]).shape == (7, 2)
    assert "ica" in api.json(f"{path_of(stream)}/snapshots")["snapshots"][-1]["models"]
    assert {"error", "pca_error"} <= api.json(f"{path_of(stream)}/components")["quality"]["ica"].keys()


@pytest.mark.parametrize("model", ["pca", "autoencoder"])
def test_an_export_matches_the_service(api, path, model):
    rows = healthy(20, seed=5)
    coded = api.post(f"{path}/transform", params={"model": model}, json=table(rows)).json()
    file = api.get(
        f"{path}/snapshots/{coded['version']}/export", params={"format": "onnx", "model": model}
    ).content

    session = onnxruntime.InferenceSession(file)
    codes = session.run(None, {session.get_inputs()[0].name: rows})[0]
    np.testing.assert_allclose(codes, coded["codes"], atol=1e-5)
