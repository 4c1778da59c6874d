"""Real node_exporter, Prometheus and Alertmanager. benchmarks/node_exporter.py does it at length, with real load."""

import random
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.alerts import Alertmanager, NotifierProcess, Receiver
from tests.support.monitoring import NodeExporter, Prometheus
from tests.support.samples import good_scrapes, prometheus_config, rows_of, wait_for_stream
from tests.support.service import path_of, wait_for


class Cpus(threading.Thread):
    """Writes a /proc/stat, because the real one shows whatever else runs beside the tests."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.load, self.done = folder, 0.05, threading.Event()
        self._ticks = np.zeros((4, 2))  # busy and idle
        self._write()

    def run(self):
        noise, last = random.Random(0), time.monotonic()
        while not self.done.wait(0.01):
            busy = np.array([self.load + noise.uniform(-0.04, 0.04) for _ in self._ticks])
            elapsed, last = time.monotonic() - last, time.monotonic()
            self._ticks += 100 * elapsed * np.c_[busy, 1 - busy]
            self._write()

    def _write(self):
        lines = (
            f"cpu{n} {busy:.2f} 0 0 {idle:.2f} 0 0 0 0 0 0\n" for n, (busy, idle) in enumerate(self._ticks)
        )
        (self.folder / "next").write_text("".join(lines))
        (self.folder / "next").replace(self.folder / "stat")


@pytest.fixture(scope="module")
def running(guarded, tmp_path_factory):
    """All start together, so that their warm-ups overlap."""
    folder = tmp_path_factory.mktemp("monitoring")
    with ExitStack() as stack:
        (cpus := Cpus(folder)).start()
        stack.callback(cpus.done.set)
        only_cpus = (
            "--collector.disable-defaults",
            "--collector.cpu",
            f"--path.procfs={folder}",
            f"--path.sysfs={folder}",
        )
        small = stack.enter_context(NodeExporter(folder / "small", *only_cpus))
        whole = stack.enter_context(NodeExporter(folder / "whole"))
        configs = {
            "cpus": prometheus_config(guarded, "cpus", small.address, "200ms", 1, "200ms"),
            **{
                f"shards{n}": prometheus_config(guarded, f"shards{n}", whole.address, "2s", n) for n in (1, 4)
            },
        }
        servers = {
            job: stack.enter_context(Prometheus(folder / job, config)) for job, config in configs.items()
        }
        pager = stack.enter_context(Receiver())
        alertmanager = stack.enter_context(Alertmanager(folder, pager.url))
        targets = folder / "alerts.toml"
        targets.write_text(f'[targets.ops]\ntype = "alertmanager"\nurl = "{alertmanager.url}"\nhold_s = 3\n')
        stack.enter_context(NotifierProcess(folder, guarded.redis_url, "--alerts", targets))
        yield SimpleNamespace(cpus=cpus, small=small, whole=whole, servers=servers, pager=pager)


@pytest.mark.parametrize("shards", [1, 4])
def test_each_scrape_is_one_whole_row(guarded, running, shards):
    job = f"shards{shards}"
    stream, prometheus = f"{job}@{running.whole.address}", running.servers[job]
    features, values, times = rows_of(guarded.api, stream, 8)
    assert times.tolist() == good_scrapes(prometheus, job, times[-1])
    assert len(features) > 100
    assert not [name for name in features if name.startswith(("go_", "process_", "scrape_", "node_time"))]
    for row in (0, -1):
        scraped = {
            name_of(each["metric"]): float(each["value"][1])
            for each in prometheus.query(f'{{job="{job}"}}', time=times[row])
        }
        np.testing.assert_array_equal(values[row], [scraped.get(name, np.nan) for name in features])
    assert set(guarded.api.json(path_of(stream))["samples"]["skipped"]) <= {
        "excluded",
        "histogram",
        "repeated",
    }
    prometheus.stop()


def name_of(labels):
    pairs = ",".join(
        f'{name}="{value}"' for name, value in labels.items() if name not in ("__name__", "job", "instance")
    )
    return labels["__name__"] + (f"{{{pairs}}}" if pairs else "")


def test_load_on_the_cpus_pages_and_resolves(guarded, running):
    api, stream = guarded.api, f"cpus@{running.small.address}"
    wait_for_stream(api, stream, lambda found: found["state"] == "normal" and found["rows_scored"] > 130)
    running.cpus.load, earlier = 0.95, api.incidents(stream)
    incident = wait_for(lambda: api.incidents(stream)[len(earlier) :])[0]
    labels = {"incident": incident["id"], "job": "cpus", "instance": running.small.address}
    alert = wait_for(lambda: running.pager.paged("firing", **labels))[0]
    assert alert["annotations"]["features"].startswith("node_cpu_seconds_total{")
    running.cpus.load = 0.05
    assert wait_for(lambda: running.pager.paged("resolved", **labels))


def test_a_target_that_fails_is_silent_and_one_that_is_removed_has_left(guarded, running):
    api, stream = guarded.api, f"cpus@{running.small.address}"
    wait_for_stream(api, stream, lambda found: found["rows_scored"])
    running.small.stop()
    api.put(path_of(stream), json={"silence_after": 3}).raise_for_status()
    wait_for(lambda: running.servers["cpus"].query("max_over_time(up[5s]) == 0"))
    [incident] = wait_for(lambda: api.incidents(stream, kind="silence", state="open"))
    running.servers["cpus"].reload(prometheus_config(guarded, "cpus", None, "200ms", 1, "200ms"))
    assert wait_for(lambda: api.json(f"/v1/incidents/{incident['id']}")["resolution"]) == "left"
