"""`eigenstream backup` and `restore`, as an operator uses them."""

import stat
import subprocess

from benchmarks.faults.audit import audit
from benchmarks.faults.rig import Embedded, Processes, Rig
from benchmarks.faults.traffic import Traffic
from eigenstream_store import keys
from eigenstream_store.backup.archive import SIGNATURE
from tests.support.service import EIGENSTREAM, Api, run

STREAMS = ["pump", "fan", "valve"]


def test_a_backup_taken_under_load_carries_on_as_if_nothing_had_happened(tmp_path):
    file = tmp_path / "backup"
    with Processes(tmp_path / "old") as old, Processes(tmp_path / "new") as new:
        server = Embedded(old)
        rig = Rig(old, server.url, server.client)
        rig.start(apis=1, workers=1)
        with Traffic(rig.apis, STREAMS, 20_000, seed=5) as traffic:
            traffic.release(1600)
            traffic.wait_until_scored()
            with Api(*rig.apis) as api:
                incidents = api.json("/v1/incidents")["incidents"]
            saving = subprocess.Popen([*EIGENSTREAM, "backup", file, "--redis-url", server.url])
            while saving.poll() is None:
                traffic.release(10 * (traffic.released < 3 * 10_000))
                traffic.wait_until_unsent(0)
        assert saving.returncode == 0
        assert stat.S_IMODE(file.stat().st_mode) == 0o600

        assert "Restored 3 streams" in run("restore", file, "--data", new.folder / "data").stdout
        server = Embedded(new)
        rig = Rig(new, server.url, server.client)
        rig.start(apis=1, workers=1)
        with Api(*rig.apis) as api:
            assert {each["id"] for each in incidents} <= {
                each["id"] for each in api.json("/v1/incidents")["incidents"]
            }
        with Traffic(rig.apis, STREAMS, 20_000, seed=5) as again:
            for sender in again.senders:
                sender.resume_at(
                    int(server.client.hget(keys.of_stream("meta", sender.stream), "rows_accepted"))
                )
                assert sender.accepted >= 1600
            again.release(1500)
            found = audit(rig, again)
    assert incidents
    assert found.differences == []
    assert found.scores_compared == found.rows


def test_tokens_survive_a_pipe_from_one_stopped_folder_to_another(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    run("token", "create", "gateway", "--scope", "write", "--data", old)
    saved = subprocess.run([*EIGENSTREAM, "backup", "-", "--data", old], capture_output=True, check=True)
    restore = [*EIGENSTREAM, "restore", "-", "--data", new]

    cut = subprocess.run(restore, input=saved.stdout[:-1], capture_output=True)
    assert (cut.returncode, b"cut short" in cut.stderr, new.exists()) == (1, True, False)
    subprocess.run(restore, input=saved.stdout, check=True)
    assert "gateway" in run("token", "list", "--data", new).stdout


def test_a_mistyped_folder_is_not_taken_for_an_empty_one(tmp_path):
    ended = run("backup", tmp_path / "backup", "--data", tmp_path / "dta")
    assert (ended.returncode, "There is no data in" in ended.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


def test_only_a_whole_backup_replaces_a_file_and_only_an_earlier_backup(tmp_path):
    earlier, readings = tmp_path / "earlier", tmp_path / "readings.csv"
    earlier.write_bytes(SIGNATURE + b"...")
    readings.write_text("a,b\n")
    for file, told in (
        (earlier, "should look like"),
        (readings, "is not a backup"),
        (readings / "x", "Cannot write"),
    ):
        assert told in run("backup", file, "--redis-url", "nonsense").stderr
    assert {file.read_bytes() for file in tmp_path.iterdir()} == {SIGNATURE + b"...", b"a,b\n"}
