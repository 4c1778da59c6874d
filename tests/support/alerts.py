"""Receivers of alerts on the loopback interface, and a notifier process to feed them."""

import json
import os
import re
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from tests.support.monitoring import Program
from tests.support.needs import ROOT
from tests.support.service import EIGENSTREAM, wait_for

SECRET = "whsec_" + "c2VjcmV0IG9mIHRoZSB0ZXN0cywgMzIgYnl0ZXMuLi4="


def blocks(page, language):
    """The fenced blocks of a page under docs/."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Records what is posted. `answer(received)` gives the status, or that and headers; it may also block."""

    def __init__(self, answer=lambda received: 200):
        self.answer = answer
        self.attempts, self.accepted = [], []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                received = Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
                receiver.attempts.append(received)
                answer = receiver.answer(received)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                if status < 300:
                    receiver.accepted.append(received)
                self.send_response(status)
                for name, value in {"Content-Length": "0", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a sender that was killed
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def wait(self, count):
        """The bodies, once this many have been accepted."""
        wait_for(lambda: len(self.accepted) >= count, what=f"{count} messages")
        return [each.json for each in self.accepted]

    def paged(self, status, **labels):
        """As Alertmanager's receiver: the alerts that it has been told of in this state."""
        alerts = [alert for each in self.accepted for alert in each.json["alerts"]]
        return [a for a in alerts if a["status"] == status and labels.items() <= a["labels"].items()]


class Alertmanager(Program):
    """With the route of docs/alerts.md, which pages `pager_url`."""

    names = ("prometheus-alertmanager", "alertmanager")

    def __init__(self, folder, pager_url):
        super().__init__(folder)
        self.config = self.folder / "alertmanager.yml"
        self.config.write_text(blocks("alerts.md", "yaml")[0].replace("http://127.0.0.1:5001", pager_url))

    def arguments(self):
        return [
            f"--config.file={self.config}",
            f"--storage.path={self.folder / 'data'}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]

    def firing(self):
        return httpx.get(f"{self.url}/api/v2/alerts", trust_env=False).raise_for_status().json()


class NotifierProcess:
    def __init__(self, folder, redis_url, *arguments, name="test", env=None):
        self.log = Path(folder, f"notifier-{name}.log")
        self._command = [*EIGENSTREAM, "notifier", "--redis-url", redis_url, "--notifier-name", name]
        self._command += map(str, arguments)
        self._env = os.environ | (env or {})

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)
        assert "Traceback" not in self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
