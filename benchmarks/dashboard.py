"""How soon the dashboard shows a large fleet, in Chromium: python -m benchmarks.dashboard [--streams 1000 10000]"""

import argparse
import contextlib
import shutil
import statistics
import time

import httpx
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.healthy import simulate
from benchmarks.speed.servers import eigenstream_up
from benchmarks.tables import print_table

FEATURES = 8
TEMPLATE_ROWS, STREAM_ROWS = 1000, 30
STREAMS_A_REQUEST = 100
LONG_FEATURES, LONG_ROWS = 38, 50_000
# Resolves with the page's clock at the first frame after an element matches.
PAINTED = """selector => new Promise(resolve => {
    const look = () => requestAnimationFrame(() =>
        document.querySelector(selector) ? setTimeout(() => resolve(performance.now())) : look());
    look();
})"""

Cost = tuple[float, float]  # milliseconds by the clock, and of CPU


def table_of(batch) -> dict:
    return {"features": list(batch.features), "rows": batch.values.round(4).tolist()}


def post(api: httpx.Client, path: str, document: dict) -> None:
    while (reply := api.post(path, json=document)).status_code == 503:
        time.sleep(1)
    reply.raise_for_status()


def until_scored(api: httpx.Client, name: str) -> dict:
    while (stream := api.get(f"/v1/streams/{name}").json())["rows_scored"] < stream["rows_accepted"]:
        time.sleep(0.1)
    return stream


def prepare(api: httpx.Client) -> None:
    """One long stream, and a rule that starts the fleet's streams warm so that each has scores at once."""
    post(api, "/v1/streams/long/rows", table_of(simulate("autocorrelated", LONG_ROWS, LONG_FEATURES)))
    post(api, "/v1/streams/template/rows", table_of(simulate("autocorrelated", TEMPLATE_ROWS, FEATURES)))
    start = {"stream": "template", "version": until_scored(api, "template")["version"]}
    rule = {"pattern": "device-*", "settings": {"start_from": start, "labels": {"site": "north"}}}
    api.put("/v1/rules/warm", json=rule).raise_for_status()
    until_scored(api, "long")


def grow_fleet(api: httpx.Client, numbers: range) -> None:
    table = table_of(simulate("autocorrelated", TEMPLATE_ROWS, FEATURES)[-STREAM_ROWS:])
    names = [f"device-{number:05}" for number in numbers]
    for first in range(0, len(names), STREAMS_A_REQUEST):
        batches = [{"stream": name, **table} for name in names[first : first + STREAMS_A_REQUEST]]
        post(api, "/v1/rows", {"batches": batches})
    for name in names[-2 * STREAMS_A_REQUEST :]:
        until_scored(api, name)


def cpu_ms() -> float:
    """Of the browser and the service together, with processes that have ended."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return 1000 * total


def opening(page: Page, url: str, selector: str) -> Cost:
    page.goto("about:blank")
    before = cpu_ms()
    page.goto(url, wait_until="commit")
    return page.evaluate(PAINTED, selector), cpu_ms() - before


def following(page: Page, fragment: str, selector: str) -> Cost:
    before = cpu_ms()
    started = page.evaluate("fragment => (location.hash = fragment, performance.now())", fragment)
    return page.evaluate(PAINTED, selector) - started, cpu_ms() - before


def fleet_visit(browser: Browser, url: str) -> dict[str, Cost]:
    with browser.new_context() as context:
        page = context.new_page()
        return {
            "Fleet, empty cache": opening(page, url, ".sparkline"),
            "Fleet, files cached": opening(page, url, ".sparkline"),
            "Next page": following(page, "#/?cursor=50", "[aria-busy=false] .button + .button"),
            "Search for one stream": following(page, "#/?search=device-00777", "tbody tr:only-child"),
        }


def stream_visit(browser: Browser, url: str) -> dict[str, Cost]:
    with browser.new_context() as context:
        page = context.new_page()
        return {
            "Recent rows, empty cache": opening(page, f"{url}/#/streams/long", ".heat-map canvas"),
            "All rows, files cached": opening(page, f"{url}/#/streams/long?range=all", ".heat-map canvas"),
        }


def report(title: str, visits: list[dict[str, Cost]]) -> None:
    rows = []
    for name in visits[0]:
        times, cpu = zip(*(visit[name] for visit in visits), strict=True)
        rows.append([name, *map(round, (statistics.median(times), max(times), statistics.median(cpu)))])
    header = ["Until painted", "Median, ms", "Slowest, ms", "CPU, ms"]
    print_table(f"{title} (load average {psutil.getloadavg()[0]:.1f})", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, nargs="+", default=[1000, 10_000], help="1,000 or more")
    parser.add_argument("--visits", type=int, default=9)
    parser.add_argument("--chromium", default=shutil.which("chromium"), help="by default the one on PATH")
    options = parser.parse_args()
    if min(options.streams) < 1000:
        parser.error("--streams takes 1,000 or more")
    with eigenstream_up() as server, sync_playwright() as playwright:
        url, browser = (
            f"http://127.0.0.1:{server.port}",
            playwright.chromium.launch(executable_path=options.chromium),
        )
        with httpx.Client(base_url=url, timeout=300, trust_env=False) as api:
            prepare(api)
            visits = [stream_visit(browser, url) for _ in range(options.visits)]
            report(f"A stream of {LONG_ROWS:,} rows and {LONG_FEATURES} features", visits)
            sizes = sorted(options.streams)
            for before, size in zip([0, *sizes], sizes, strict=False):
                grow_fleet(api, range(before, size))
                report(f"{size:,} streams", [fleet_visit(browser, url) for _ in range(options.visits)])


if __name__ == "__main__":
    main()
