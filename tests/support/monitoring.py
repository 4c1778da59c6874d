"""Real Prometheus, node_exporter, vmagent and Mosquitto, each on a free port of the loopback interface."""

import getpass
import re
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.needs import ROOT, program
from tests.support.service import free_port, wait_for


def documented(page, language, position=0):
    """A fenced block of a page in docs/integrations, so that what is tested is what users paste."""
    text = (ROOT / "docs" / "integrations" / f"{page}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)[position]


class Program:
    """A server as a context manager. It keeps its port when it is started again. Its output goes to `log`."""

    names = ()
    ready_path = "/-/ready"

    def __init__(self, folder):
        self.folder = Path(folder, self.names[0])
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "log"
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def arguments(self):
        raise NotImplementedError

    def is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(self.url + self.ready_path, trust_env=False).is_success
        return False

    def start(self):
        with self.log.open("a") as log:
            command = [program(*self.names), *map(str, self.arguments())]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)

        def is_up():
            assert self.process.poll() is None, self.log.read_text()
            return self.is_ready()

        try:
            wait_for(is_up, what=self.names[0])
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()


class NodeExporter(Program):
    """With upstream's default collectors. Debian's build adds some that ask other daemons."""

    names = ("prometheus-node-exporter", "node_exporter")
    ready_path = "/"

    def __init__(self, folder, *flags):
        super().__init__(folder)
        self._flags = flags or ("--no-collector.systemd", "--no-collector.textfile")

    def arguments(self):
        return [f"--web.listen-address={self.address}", *self._flags]


class Scraper(Program):
    """`config` is the text of prometheus.yml."""

    def __init__(self, folder, config):
        super().__init__(folder)
        self.config = self.folder / "prometheus.yml"
        self.config.write_text(config)

    def reload(self, config):
        self.config.write_text(config)
        httpx.post(f"{self.url}/-/reload", trust_env=False, timeout=60).raise_for_status()


class Prometheus(Scraper):
    names = ("prometheus",)

    def arguments(self):
        return [
            f"--config.file={self.config}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            f"--web.listen-address={self.address}",
            "--web.enable-lifecycle",
        ]

    def query(self, expression, **params):
        """The `result` of an instant query."""
        reply = httpx.get(
            f"{self.url}/api/v1/query", params={"query": expression, **params}, trust_env=False, timeout=60
        )
        return reply.raise_for_status().json()["data"]["result"]


class Vmagent(Scraper):
    names = ("vmagent",)
    ready_path = "/health"

    def __init__(self, folder, config, *flags):
        super().__init__(folder, config)
        self._flags = flags

    def arguments(self):
        return [f"-promscrape.config={self.config}", f"-httpListenAddr={self.address}", *self._flags]


class Mosquitto(Program):
    names = ("mosquitto", "/usr/sbin/mosquitto")

    def __init__(self, folder, config="allow_anonymous true\n"):
        super().__init__(folder)
        self.url = f"mqtt://{self.address}"
        self.config = self.folder / "mosquitto.conf"
        self.config.write_text(f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{config}")

    def arguments(self):
        return ["-v", "-c", self.config]

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


def scrape_config(job, *addresses, interval="1s"):
    """The start of a prometheus.yml."""
    return (
        f"global: {{scrape_interval: {interval}}}\n"
        f"scrape_configs: [{{job_name: {job}, static_configs: [{{targets: {list(addresses)}}}]}}]\n"
    )
