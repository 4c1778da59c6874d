import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from eigenstream_cli import sending
from eigenstream_cli.commands import send as send_command
from eigenstream_cli.main import main
from tests.support.needs import dataset
from tests.support.relay import HANG_UP, LOSE_REPLY, Relay
from tests.support.service import free_port, path_of, run

T = 1710513000
FRAME = pd.DataFrame(
    np.random.default_rng(0).normal(size=(300, 2)), pd.Index(T + np.arange(300), name="time"), ["a", "b"]
)


@pytest.fixture
def send(service, stream, tmp_path):
    def send(*arguments, url=service.url):
        words = []
        for number, argument in enumerate(arguments):
            if isinstance(argument, pd.DataFrame):
                argument.to_csv(path := tmp_path / f"{number}.csv", index=argument.index.name == "time")
                argument = path
            words.append(str(argument))
        return CliRunner().invoke(
            main, ["send", "--url", url, "--stream", stream, *words], catch_exceptions=False
        )

    return send


def stored(api, stream):
    return api.json(f"{path_of(stream)}/rows", from_row=0)["rows"]


def test_the_pump_fault_is_found_and_explained(service, stream):
    path = dataset("raw/skab-valve1-14.csv")
    done = run("send", path, "--stream", stream, "--exclude", "anomaly,changepoint", "--url", service.url)
    assert done.returncode == 0, done.stderr
    for words in (
        'time from "datetime"',
        "Sent 1,139 rows of 8 features",
        ", expected ",
        service.url,
    ):
        assert words in done.stdout
    assert service.api.json(path_of(stream))["rows_scored"] == 1139
    faulty = pd.read_csv(path, sep=";").anomaly.to_numpy()
    assert any(
        faulty[each["first_row"] : each["last_row"] + 1].any() for each in service.api.incidents(stream)
    )


def test_a_bad_file_stores_nothing(send, api, stream):
    bad = FRAME[200:].astype(object)
    bad.iloc[-1, 1] = "ERR"
    result = send(FRAME[:200], bad)
    assert (result.exit_code, api.get(path_of(stream)).status_code) == (1, 404)
    assert '1.csv, line 101, column "b": expected a number, got "ERR"' in result.output


@pytest.mark.parametrize("frame", [FRAME, FRAME.reset_index(drop=True)], ids=["timed", "untimed"])
def test_an_interrupted_send_resumes(send, service, stream, monkeypatch, frame):
    monkeypatch.setattr(sending, "BATCH_ROWS", 70)
    monkeypatch.setattr(send_command, "PATIENCE_S", 0)
    with Relay(service.url) as relay:
        relay.faults, relay.otherwise = [None, LOSE_REPLY], HANG_UP
        assert "Run the same command again" in send(frame, url=relay.url).output
    assert "Skipped 140 rows" in send(frame).output
    assert "Sent 0 rows" in send(frame).output
    assert stored(service.api, stream) == frame.to_numpy().tolist()


def test_the_next_export_adds_only_what_is_new(send, api, stream):
    for export in (FRAME[:100], FRAME[95:200], FRAME[200:250], FRAME):
        assert send(export).exit_code == 0
    assert stored(api, stream) == FRAME.to_numpy().tolist()


def test_older_rows_need_a_decision(send, api, stream):
    send(FRAME[100:200])
    assert "--overlap skip" in send(FRAME).output
    assert "Sent 100 rows" in send(FRAME, "--overlap", "skip").output
    assert "Sent 100 rows" in send(FRAME[200:], "--overlap", "send").output
    assert len(stored(api, stream)) == 300


def test_an_idle_machine_is_not_taken_for_an_earlier_send(send, api, stream):
    idle = pd.DataFrame({"a": [0.0] * 50})
    send(idle)
    assert "--overlap send" in send(pd.concat([idle + 1, idle], ignore_index=True)[40:]).output
    assert len(stored(api, stream)) == 50


def test_a_column_names_the_streams(send, api, stream):
    export = pd.concat([FRAME.assign(pump="/1"), FRAME[:10].assign(pump="/2")])
    output = send(export, "--stream-column", "pump").output
    assert "Sent 310 rows of 2 features to 2 streams." in output
    assert f'too few rows to judge: "{stream}.2"' in output
    assert len(stored(api, f"{stream}.1")) == 300


def test_exclude_takes_lists_and_names_with_commas(send):
    assert "of 1 feature " in send(FRAME.assign(**{"Flow, m3/h": 1}), "--exclude", "a,Flow, m3/h").output


def test_no_service(send):
    result = send(FRAME, url=f"http://127.0.0.1:{free_port()}")
    assert result.exit_code == 1
    assert "Is Eigenstream running there?" in result.output
