import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import average_precision_score

import eigenstream
from eigenstream_cli.main import main
from tests.support.needs import dataset

FEATURES = ["flow", "pressure", "current", "temperature", "vibration"]
FAULT = range(1200, 1240)


def pump(seed=0, rows=1500):
    """Five readings that follow one load. The pressure sensor fails for a while."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(50 + rng.normal(size=(rows, 1)) + 0.1 * rng.normal(size=(rows, 5)), columns=FEATURES)
    frame.insert(0, "timestamp", 1_700_000_000 + 60 * frame.index)
    frame["broken"] = frame.index.isin(FAULT).astype(int)
    frame["pressure"] += 9 * frame["broken"]
    return frame.round(4)


def scores_of(frame, **settings):
    return eigenstream.Detector(**settings).process(frame[FEATURES], frame["timestamp"]).scores.score


def backtest(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["backtest", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pump().to_csv("pump.csv", index=False)
    return tmp_path


def test_it_prints_the_incident_with_its_cause():
    printed = backtest("pump.csv", "--exclude", "broken")
    [incident] = eigenstream.Detector().process(pump()[FEATURES], pump()["timestamp"]).incidents
    start = pd.Timestamp(incident.started_at, unit="s")
    rows = f"rows {incident.first_row:,} to {incident.last_row:,}"
    assert incident.first_row in FAULT
    assert re.search(rf"1 incident\.\n.*{start} to .* {rows}.*\n.*% pressure was ", printed)
    assert "AUC-PR" not in printed


def test_scores_are_those_of_a_detector_that_never_saw_the_labels():
    printed = backtest("pump.csv", "--label", "broken", "--out", "scores.csv")
    out, expected = pd.read_csv("scores.csv"), scores_of(pump())
    np.testing.assert_allclose(out["score"], expected, rtol=1e-4)
    assert out["label"].tolist() == pump()["broken"].tolist()
    assert out.loc[0, ["row", "timestamp", "reason"]].tolist() == [0, "2023-11-14T22:13:20Z", "warming_up"]
    assert f"{average_precision_score(out['label'], np.nan_to_num(expected)):.3f}" in printed
    assert "1 of 1 event found, 1 of 1 incident useful" in printed


def test_rows_before_judge_from_are_not_judged():
    printed = backtest("pump.csv", "--label", "broken", "--judge-from", 1400)
    assert re.search(r"False alarms +0 ", printed)


@pytest.mark.parametrize("settings", ['{"sensitivity": 2}', "settings.json"])
def test_settings_reach_the_detector(folder, settings):
    (folder / "settings.json").write_text(json.dumps({"sensitivity": 2}), "utf-8-sig")
    backtest("pump.csv", "--label", "broken", "--settings", settings, "--out", "scores.csv")
    np.testing.assert_allclose(
        pd.read_csv("scores.csv")["score"], scores_of(pump(), sensitivity=2), rtol=1e-4
    )


def test_streams_across_files_each_get_a_detector_and_a_snapshot(folder):
    pumps = {"=1+1": pump(1), "../b": pump(2)}
    both = pd.concat(frame.assign(pump=name) for name, frame in pumps.items()).sort_values("timestamp")
    both[:1000].to_csv("old.csv", index=False)
    both[1000:].to_csv("new.csv", index=False)
    outputs = ["--out", "scores.csv", "--save-snapshot", "models", "--report", "report.html"]
    printed = backtest("new.csv", "old.csv", "--stream-column", "pump", "--label", "broken", *outputs)
    out = pd.read_csv("scores.csv")
    np.testing.assert_allclose(out[out["stream"] == "'=1+1"]["score"], scores_of(pump(1)), rtol=1e-4)
    np.testing.assert_allclose(out[out["stream"] == "../b"]["score"], scores_of(pump(2)), rtol=1e-4)
    assert "2 of 2 events found" in printed
    assert [eigenstream.load(path).features for path in (folder / "models").iterdir()] == [
        tuple(FEATURES)
    ] * 2


def test_a_saved_snapshot_starts_another_backtest_warm():
    backtest("pump.csv", "--exclude", "broken", "--save-snapshot", "pump.safetensors")
    pump(3, rows=10).to_csv("short.csv", index=False)
    assert "Nothing was scored" in backtest("short.csv", "--exclude", "broken", "--report", "report.html")
    assert "10 rows, 10 scored" in backtest(
        "short.csv", "--exclude", "broken", "--start-from", "pump.safetensors"
    )


def test_names_stay_text_in_a_report_that_needs_nothing_else(folder):
    name = '<script src="x">'
    pump().rename(columns={"pressure": name}).assign(pump="<img>\x1b[2J").to_csv("<u>.csv", index=False)
    printed = backtest("<u>.csv", "--label", "broken", "--stream-column", "pump", "--report", "report.html")
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;script src=" in page
    assert "AUC-PR" in page
    assert not re.search(r"<script|<img|<u>|<link|url\(|@import|href=\"[^#]|\bnan\b", page)
    assert r"\x1b[2J" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "./pump.csv"], "would be overwritten"),
        (["--out", "same", "--report", "same"], "would be overwritten"),
        (["--report", "nowhere/report.html"], "the folder nowhere does not exist"),
        (["--settings", '{"sensitivty": 2}'], "sensitivty"),
        (["--settings", "sensitivity=2"], "takes a JSON object"),
        (["--label", "fault"], "fault"),
        (["--label", "broken", "--judge-from", 1500], "--judge-from"),
        (["--judge-from", 5], "--label"),
        (["--save-snapshot", "."], "is a folder"),
    ],
)
def test_mistakes_get_a_message(folder, arguments, message):
    assert message in backtest("pump.csv", *arguments, exit_code=1)
    assert [path.name for path in folder.iterdir()] == ["pump.csv"]


def test_a_failed_run_leaves_the_earlier_scores(folder):
    pump().replace({"broken": {1: -1}}).to_csv("pump.csv", index=False)
    (folder / "scores.csv").write_text("earlier")
    printed = backtest("pump.csv", "--label", "broken", "--out", "scores.csv", exit_code=1)
    assert "Row 1200: the label is -1" in printed
    assert (folder / "scores.csv").read_text() == "earlier"


def test_a_file_as_its_publisher_saved_it():
    printed = backtest(dataset("raw/skab-valve1-14.csv"), "--label", "anomaly", "--exclude", "changepoint")
    assert "1,139 rows" in printed
    assert "of 1 event found" in printed
