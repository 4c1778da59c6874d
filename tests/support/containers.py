"""Runs the commands of deployment files here, with their paths, hosts and ports changed for local ones."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from benchmarks.faults.rig import Processes, address_of, wait_for
from eigenstream_store.embedded import find_server
from tests.support.needs import ROOT, program
from tests.support.service import Api, free_port

TOKEN = "an-admin-token-for-tests"


def instructions(name):
    """The arguments of each such instruction of the Dockerfile."""
    return re.findall(rf"^{name} (.*)$", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)


class Containers(Processes):
    def __init__(self, folder, places):
        super().__init__(folder)
        self.port = free_port()
        self._places = {"0.0.0.0": "127.0.0.1", ":8000": f":{self.port}", "/tmp/numba": "", **places}
        programs = folder / "bin"
        programs.mkdir()
        (programs / "valkey-server").symlink_to(find_server())
        (programs / "valkey-cli").symlink_to(program("redis-cli"))
        path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
        of_image = dict(pair.split("=") for pair in shlex.split(instructions("ENV")[-1]))
        self._variables = self._localise_all(of_image) | {"PATH": path, "EIGENSTREAM_PORT": str(self.port)}

    def start(self, command, variables):
        return self.launch(Path(command[0]).name, self._localise(command), **self._environment(variables))

    def wait_until_passing(self, probe, variables):
        def passes():
            environment = self._environment(variables)
            return not subprocess.run(self._localise(probe), env=environment, capture_output=True).returncode

        wait_for(passes, f"{probe} to pass")

    def check_service(self, api, *probes):
        """It scores rows, and only for those who have the token."""
        url = address_of(api)
        with Api(url) as stranger, Api(url, TOKEN) as admin:
            assert stranger.push("pump", [[1.0]]).status_code == 401
            assert all(stranger.get(path).status_code == 200 for path in probes)
            assert admin.feed("pump", [[1.0]])["rows_scored"] == 1
            return admin.get("/metrics").raise_for_status().text

    def stop(self, *processes):
        """Each must still be running, and must end by SIGTERM alone."""
        for process in processes:
            assert process.poll() is None, process.log.read_text()
            process.terminate()
            assert process.wait(90) in (0, -15)
        assert "Traceback" not in self.logs()

    def _environment(self, variables):
        return self._variables | self._localise_all(variables)

    def _localise_all(self, variables):
        return dict(zip(variables, self._localise(variables.values()), strict=True))

    def _localise(self, words):
        pattern = re.compile("|".join(map(re.escape, self._places)))
        return [pattern.sub(lambda found: str(self._places[found[0]]), word) for word in words]
