"""Exports, run by a real C++ compiler and by onnxruntime, against the snapshot that the service answers from."""

import json
import os
import re
import subprocess
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from eigenstream import Autoencoder, Batch, Detector, IncrementalPCA, InputError
from eigenstream.models.export import export
from eigenstream_cli.main import main
from tests.support.needs import ROOT, absent, program
from tests.support.shapes import curved, feed

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

CLIENT = ROOT / "clients" / "cpp"
FEATURES = ("on", 'a"b\\', "*/ #error", "température1", "??/", "f")
VALUES = curved(1020, 6) * [1, 1e-3, 1e4, 1, 1, 1] + [0, 0, 0, 1e9, 0, 0]
VALUES[:, 0] = VALUES[:, 0] > np.median(VALUES[:, 0])
ROWS = VALUES[1000:]


@pytest.fixture(scope="module")
def snapshot():
    detector = Detector(n_components=3, detect_counters=False)
    detector.process(Batch(FEATURES, VALUES[:1000]))
    return detector.snapshot()


@pytest.fixture(scope="module", params=["default", "every kind of layer"])
def source(request, snapshot):
    if request.param == "default":
        return snapshot
    network = Autoencoder(8, hidden=(7, 5), activation="relu", sparsity=0.2, binary_features=[0])
    models = {"pca": feed(IncrementalPCA(1), VALUES), "autoencoder": feed(network, VALUES)}
    return SimpleNamespace(models=models, features=FEATURES, version=3, rows_learned=len(VALUES))


def compile_cpp(source, binary):
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{CLIENT}"]
    result = subprocess.run(
        [program("g++", "clang++"), *flags, source, "-o", binary], capture_output=True, text=True
    )
    if "nlohmann/json.hpp" in result.stderr and re.search("No such file|not found", result.stderr):
        absent("nlohmann/json.hpp is not installed")
    assert result.returncode == 0, result.stderr
    return binary


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpp")
    binary = compile_cpp(CLIENT / "example.cpp", folder / "example")

    def run(document, name, rows):
        (folder / "model.json").write_text(json.dumps(document))
        lines = "".join(" ".join(map(repr, row)) + "\n" for row in rows)
        return subprocess.run(
            [binary, folder / "model.json", name], input=lines, capture_output=True, text=True
        )

    return run


def assert_matches(source, name, codes, reconstruction, error):
    model = source.models[name]
    served = source.transform(ROWS, name) if hasattr(source, "transform") else model.encode(ROWS)
    np.testing.assert_allclose(codes, served, rtol=1e-5, atol=1e-5)
    expected = model.decode(served)
    np.testing.assert_allclose((reconstruction - expected) / model.scale_, 0, atol=1e-5)
    np.testing.assert_allclose(error, np.square(ROWS - expected).mean(axis=1), rtol=1e-5)


@pytest.mark.parametrize("name", ["pca", "autoencoder"])
def test_cpp_matches(source, name, example):
    output = example(json.loads(export(source)), name, ROWS.tolist()).stdout
    results = [json.loads(line) for line in output.splitlines()]
    found = {key: np.array([result[key] for result in results]) for key in results[0]}
    assert_matches(source, name, found["code"], found["reconstruction"], found["error"])
    scaled = (ROWS - found["reconstruction"]) / source.models[name].scale_
    np.testing.assert_allclose(found["scaled_error"], np.square(scaled).mean(axis=1))


@pytest.mark.parametrize("name", ["pca", "autoencoder"])
def test_onnx_matches(source, name):
    data = export(source, "onnx", name)
    onnx.checker.check_model(data, full_check=True)
    session = onnxruntime.InferenceSession(data)
    assert_matches(source, name, *session.run(["codes", "reconstruction", "error"], {"rows": ROWS}))
    assert json.loads(session.get_modelmeta().custom_metadata_map["features"]) == list(FEATURES)


def test_a_generated_header_needs_no_parser(source, tmp_path):
    (tmp_path / "model.hpp").write_bytes(export(source, "cpp"))
    (tmp_path / "main.cpp").write_text(f"""
        #include <cstdio>
        #include "model.hpp"
        int main() {{
          using namespace eigenstream::exported;
          for (const auto& model : {{pca(), autoencoder()}})
            std::printf("%.17g|", model.reconstruction_error({{{", ".join(map(repr, ROWS[0].tolist()))}}}));
          for (const char* name : features) std::printf("%s|", name);
        }}""")
    output = (
        subprocess.check_output([compile_cpp(tmp_path / "main.cpp", tmp_path / "main")]).decode().split("|")
    )
    errors = [np.square(ROWS[:1] - model.reconstruct(ROWS[:1])).mean() for model in source.models.values()]
    np.testing.assert_allclose(np.array(output[:2], float), errors, rtol=1e-5)
    assert tuple(output[2:-1]) == FEATURES


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1.0] * 5, "expected 6 numbers, got 5"),
        ([1, 1, np.nan, 1, 1, 1], "number 2 is not finite"),
        ([1e308] * 6, "too large"),
    ],
)
def test_cpp_refuses_a_bad_row(snapshot, example, row, message):
    assert message in example(json.loads(export(snapshot)), "pca", [row]).stderr


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model["scale"].pop(), "scale: expected 6 numbers"),
        (lambda model: model.update(scale=[0] * 6), "must be positive"),
        (lambda model: model["encoder"][0]["weights"].pop(), "weights: expected"),
        (lambda model: model["encoder"][0]["weights"][1].pop(), "weights of one input"),
        (lambda model: model["decoder"].pop(), "as many numbers as the encoder takes"),
        (lambda model: model["encoder"][0].update(activation="gelu"), "no activation"),
        (lambda model: model.update(binary=[6]), "no feature 6"),
        (lambda model: model.update(mean=[None] * 6), "no usable model"),
    ],
)
def test_cpp_refuses_a_damaged_export(snapshot, example, damage, message):
    document = json.loads(export(snapshot))
    damage(document["models"]["autoencoder"])
    assert message in example(document, "autoencoder", []).stderr


def test_json_weights_are_input_by_output(snapshot):
    pca = json.loads(export(snapshot, model="pca"))["models"]["pca"]
    np.testing.assert_array_equal(pca["encoder"][0]["weights"], snapshot.components.T)
    with pytest.raises(InputError, match="Choose from: pca, autoencoder"):
        export(snapshot, model="ica")


def test_the_command(snapshot, tmp_path):
    path = tmp_path / "pump.safetensors"
    path.write_bytes(snapshot.to_bytes())

    def run(*arguments, **options):
        return CliRunner().invoke(main, ["export", *map(str, arguments)], **options)

    assert run("-", input=snapshot.to_bytes()).stdout_bytes == export(snapshot)
    run(path, "--out", tmp_path / "pump.onnx", "--model", "autoencoder")
    assert (tmp_path / "pump.onnx").read_bytes() == export(snapshot, "onnx", "autoencoder")
    assert "not an Eigenstream snapshot" in run(tmp_path / "pump.onnx").stderr
    assert "overwrite the snapshot" in run(path, "--out", path).stderr
    assert "Could not open" in run(path, "--out", tmp_path / "absent" / "pump.json").stderr
