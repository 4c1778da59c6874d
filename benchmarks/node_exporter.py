"""node_exporter -> Prometheus -> Eigenstream -> Alertmanager, all real and with default settings.

The machine stays idle, then its CPUs are loaded, then it rests until the alert resolves. Run nothing else meanwhile.

    python -m benchmarks.node_exporter [--idle 10m] [--interval 1s] [--save rows.npz]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import click
import numpy as np

from benchmarks.tables import print_table
from eigenstream_cli.durations import DURATION
from tests.support.alerts import Alertmanager, Receiver
from tests.support.monitoring import NodeExporter, Prometheus
from tests.support.samples import good_scrapes, prometheus_config, wait_for_stream
from tests.support.service import Api, Service, path_of, wait_for

PATIENCE_S = 180


@contextmanager
def cpus_loaded() -> Iterator[None]:
    spinners = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count() or 1)
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def timed(condition: Callable[[], Any]) -> tuple[Any, str]:
    """The condition's value, and how long that took."""
    began = time.monotonic()
    with suppress(AssertionError):
        return wait_for(condition, PATIENCE_S), f"{time.monotonic() - began:.0f} s"
    return None, f"not within {PATIENCE_S} s"


def row_figures(api: Api, stream: str, prometheus: Prometheus, save: str | None) -> list[tuple[str, object]]:
    found, times, rows = api.json(path_of(stream)), [], []
    while len(times) < found["rows_scored"]:
        page = api.json(f"{path_of(stream)}/rows", from_row=len(times), limit=1000)
        times += page["timestamp"]
        rows += (dict(zip(page["features"], row, strict=True)) for row in page["rows"])
    values = np.array([[row.get(name) for name in found["features"]] for row in rows], float)
    if save:
        np.savez(save, X=values, names=found["features"], t=times)
    return [
        ("Features", len(found["features"])),
        ("Scrapes", len(scrapes := good_scrapes(prometheus, "node", times[-1]))),
        ("Rows", len(times)),
        ("Rows with the time of a scrape", len(set(times) & set(scrapes))),
        ("Missing readings", int(np.isnan(values).sum())),
        ("Late samples", found["samples"]["skipped"].get("late", 0)),
    ]


def alert_figures(api: Api, stream: str, pager: Receiver) -> list[tuple[str, object]]:
    earlier = api.incidents(stream)

    def paged(status: str) -> list[dict[str, Any]]:
        old = {each["id"] for each in earlier}
        return [alert for alert in pager.paged(status, job="node") if alert["labels"]["incident"] not in old]

    with cpus_loaded():
        alerts, firing_after = timed(lambda: paged("firing"))
    return [
        ("Incidents while idle", len(earlier)),
        *(
            (f"- from row {each['first_row']}", ", ".join(c["feature"] for c in each["causes"][:3]))
            for each in earlier
        ),
        ("From load to Alertmanager's page", firing_after),
        ("Features that it names", alerts[0]["annotations"]["features"] if alerts else ""),
        ("From rest to its resolution", timed(lambda: paged("resolved"))[1] if alerts else ""),
    ]


@click.command(help=__doc__)
@click.option(
    "--idle", type=DURATION, default="10m", help="Before the load. Warming up takes about 100 scrapes of it."
)
@click.option("--interval", type=DURATION, default="1s", help="Between scrapes.")
@click.option("--shards", type=click.IntRange(1), default=4, help="Of Prometheus's remote write.")
@click.option("--save", type=click.Path(dir_okay=False), help="Keep the rows in this .npz file.")
def main(idle: float, interval: float, shards: int, save: str | None) -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        pager = stack.enter_context(Receiver())
        alertmanager = stack.enter_context(Alertmanager(folder, pager.url))
        service = stack.enter_context(Service(folder, "--alertmanager-url", alertmanager.url))
        service.api.feed("first", [[1.0]])  # the worker's start is no part of an idle machine
        exporter = stack.enter_context(NodeExporter(folder))
        config = prometheus_config(service, "node", exporter.address, f"{1000 * interval:.0f}ms", shards)
        prometheus = stack.enter_context(Prometheus(folder, config))
        stream = f"node@{exporter.address}"
        time.sleep(idle)
        wait_for_stream(service.api, stream, lambda found: found["state"] != "warming_up")
        # Rows are read last, as the reading would show on the machine.
        alerts = alert_figures(service.api, stream, pager)
        figures = [*row_figures(service.api, stream, prometheus, save), *alerts]
    print_table(
        f"{idle:g} s idle, a scrape every {interval:g} s, {shards} shards", ["Figure", "Value"], figures
    )


if __name__ == "__main__":
    main()
