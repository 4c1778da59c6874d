import re
import shlex
import subprocess
import sys

from tests.support.containers import TOKEN, Containers
from tests.support.needs import ROOT, program

UNIT = (ROOT / "deploy/systemd/eigenstream.service").read_text()


def test_systemd_finds_nothing_wrong(tmp_path):
    (file := tmp_path / "eigenstream.service").write_text(UNIT.replace("/opt/eigenstream", sys.prefix))
    ended = subprocess.run([program("systemd-analyze"), "verify", file], capture_output=True, text=True)
    assert (ended.returncode, "eigenstream" in ended.stdout + ended.stderr) == (0, False), ended.stderr


def test_the_command_serves_and_ends_cleanly_on_sigterm(tmp_path):
    [command], [state] = (
        re.findall(rf"^{name}=(.*)$", UNIT, re.MULTILINE) for name in ("ExecStart", "StateDirectory")
    )
    with Containers(
        tmp_path, {"/opt/eigenstream": sys.prefix, f"/var/lib/{state}": tmp_path / "state"}
    ) as containers:
        service = containers.start(shlex.split(command), {"EIGENSTREAM_ADMIN_TOKEN": TOKEN})
        containers.check_service(service)
        containers.stop(service)
    assert service.returncode == 0
    assert (tmp_path / "state/appendonlydir").is_dir()
