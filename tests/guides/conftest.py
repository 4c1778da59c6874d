"""Runs the guides' own commands and code, in their order, against one service with a webhook for its alerts."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.alerts import SECRET, Receiver
from tests.support.needs import ROOT, program
from tests.support.service import Service, wait_for


class Guide:
    def __init__(self, page, site):
        text = (
            (ROOT / "docs" / "guides" / page).read_text().replace("localhost:8000", f"127.0.0.1:{site.port}")
        )
        self.blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        self.names = {}  # of the Python blocks
        self._assignments = ""  # of the shell blocks
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._env = os.environ | {"EIGENSTREAM_URL": site.url, "PATH": path, "NO_PROXY": "127.0.0.1"}

    def take(self, containing):
        """The next block, which must hold this text."""
        _, text = self.blocks.pop(0)
        assert containing in text
        return text

    def shell(self, text):
        self._assignments += "".join(re.findall(r"^[A-Z]+=.*\n", text, re.MULTILINE))
        command = [program("bash"), "-ec", self._assignments + text]
        result = subprocess.run(command, env=self._env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def run(self, containing):
        if self.blocks[0][0] == "sh":
            return self.shell(self.take(containing))
        return exec(self.take(containing), self.names)


@pytest.fixture(scope="session")
def hook():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def site(tmp_path_factory, hook):
    with Service(
        tmp_path_factory.mktemp("site"), "--webhook-url", hook.url, "--webhook-secret", SECRET
    ) as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def pages(site, hook):
    """The incidents of these streams that have paged, once no alert is waiting."""

    def opened(prefix):
        wait_for(lambda: 'alert_backlog{target="webhook"} 0.0' in site.api.get("/metrics").text)
        incidents = [each.json["data"] for each in hook.accepted if each.json["type"] == "incident.opened"]
        return [incident for incident in incidents if incident["stream"].startswith(prefix)]

    return opened


@pytest.fixture
def guide(request, site, tmp_path, monkeypatch):
    """The page that the test module names. The test must go through all of it."""
    program("curl")
    monkeypatch.chdir(tmp_path)
    failed_before, page = request.session.testsfailed, Guide(request.module.PAGE, site)
    yield page
    assert not page.blocks or request.session.testsfailed > failed_before
