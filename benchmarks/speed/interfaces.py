"""Every way in and every query, through a running service, for a few rows and for many."""

import gzip
import statistics
import time
from collections.abc import Callable
from functools import partial

import httpx
import pandas as pd

from benchmarks import formats
from benchmarks.healthy import simulate
from benchmarks.speed import load
from benchmarks.speed.servers import eigenstream_up
from benchmarks.tables import print_table
from eigenstream_client import Client, Sender

FEATURES = 24
SIZES = (1, 1000, 10_000)
MEMBER_ROWS = 40
STREAM = "/v1/streams/queried"


def readings(rows: int, kind: str = "heavy-tailed") -> pd.DataFrame:
    batch = simulate(kind, rows, FEATURES)
    index = pd.Index(batch.timestamps, name="timestamp")
    return pd.DataFrame(batch.values.round(4), index, list(batch.features))


def median_ms(calls: list[Callable[[], object]]) -> str:
    """The first call only warms the caches."""
    seconds = []
    for call in calls:
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return f"{1000 * statistics.median(seconds[1:]):,.1f}"


class Feed:
    """Times one way in. Its stream gets each row once, and in order."""

    def __init__(self, client: Client, stream: str, frame: pd.DataFrame, warm_rows: int) -> None:
        self.client, self.stream, self.frame, self.sent = client, stream, frame, warm_rows
        client.push(stream, frame[:warm_rows].reset_index(), wait=True)

    def time(self, prepare: Callable, rows: int, tries: int) -> str:
        calls = []
        for _ in range(tries):
            start, self.sent = self.sent, self.sent + rows
            calls.append(partial(self._run, prepare(self.stream, self.frame[start : self.sent]), self.sent))
        return median_ms(calls)

    def _run(self, send: Callable[[], object], end_row: int) -> None:
        send()
        if not self.client.scores(self.stream, from_row=end_row - 1, wait=30).row:
            raise RuntimeError(f"The rows of {self.stream} were not scored.")


def ways_in(http: httpx.Client, client: Client, sender: Sender) -> dict[str, Callable]:
    """Each takes a stream and rows, and gives the call to time. Raw bodies are made beforehand."""

    def post(path: str, body: bytes, kind: str, **headers: str) -> Callable:
        headers["Content-Type"] = kind
        return lambda: http.post(path, content=body, headers=headers).raise_for_status()

    def body(name: str) -> Callable:
        return lambda stream, frame: post(f"/v1/streams/{stream}/rows", *formats.BODIES[name](frame))

    def gzipped(stream: str, frame: pd.DataFrame) -> Callable:
        data, kind = formats.BODIES["JSON table"](frame)
        return post(
            f"/v1/streams/{stream}/rows", gzip.compress(data, 1), kind, **{"Content-Encoding": "gzip"}
        )

    def many(stream: str, frame: pd.DataFrame) -> Callable:
        data, kind = formats.BODIES["JSON table"](frame)
        return post("/v1/rows", b'{"batches": [{"stream": "%b", %b]}' % (stream.encode(), data[1:]), kind)

    def row_by_row(stream: str, frame: pd.DataFrame) -> Callable:
        rows = frame.reset_index().to_dict("records")
        return lambda: ([sender.send(stream, row) for row in rows], sender.flush())

    return {name: body(name) for name in formats.BODIES} | {
        "JSON table, gzipped": gzipped,
        "`/v1/rows`": many,
        "Client, a DataFrame": lambda stream, frame: partial(client.push, stream, frame.reset_index()),
        "Sender, row by row": row_by_row,
    }


def sized_queries(http: httpx.Client, client: Client, frame: pd.DataFrame) -> dict[str, Callable]:
    """Each takes a number of rows, and gives the call to time."""

    def get(path: str, **options: object) -> Callable:
        return lambda rows: (
            lambda: http.get(f"{STREAM}/{path}", params={"limit": rows, **options}).raise_for_status()
        )

    def post(path: str, make_body: Callable[[int], bytes]) -> Callable:
        def prepare(rows: int) -> Callable:
            data = make_body(rows)
            return lambda: http.post(f"{STREAM}/{path}", content=data).raise_for_status()

        return prepare

    def table(rows: int) -> bytes:
        return formats.BODIES["JSON table"](frame[:rows])[0]

    def codes(rows: int) -> bytes:
        return http.post(f"{STREAM}/transform", content=table(rows)).content.replace(b'"version"', b'"_"')

    return {
        "`scores`": get("scores"),
        "`scores` as CSV": get("scores", format="csv"),
        "`rows`": get("rows"),
        "`rows` as CSV": get("rows", format="csv"),
        "`rows` as records": get("rows", format="records"),
        "`rows` through the client": lambda rows: partial(client.rows, "queried", limit=rows),
        "`codes`": get("codes"),
        "`explanation`": get("explanation"),
        "`transform`": post("transform", table),
        "`transform`, autoencoder": post("transform?model=autoencoder", table),
        "`inverse-transform`": post("inverse-transform", codes),
        "`score`": post("score", table),
    }


def other_queries(client: Client) -> dict[str, str]:
    version, incident = client.stream("queried").version, next(iter(client.incidents("queried"))).id
    snapshot = f"{STREAM}/snapshots/{version}"
    return {
        "A stream": STREAM,
        "`components`": f"{STREAM}/components",
        "All scores, thinned to 500": f"{STREAM}/scores?points=500",
        "All explained, thinned to 500": f"{STREAM}/explanation?points=500",
        "`map` by PCA": f"{STREAM}/map?model=pca",
        **{f"`map` by t-SNE, {rows:,} rows": f"{STREAM}/map?limit={rows}" for rows in (100, 10_000)},
        "`snapshots`": f"{STREAM}/snapshots",
        "A snapshot": snapshot,
        **{f"Export as `{kind}`": f"{snapshot}/export?format={kind}" for kind in ("json", "onnx", "cpp")},
        "Incidents": "/v1/incidents",
        "Evidence": f"/v1/incidents/{incident}/evidence",
        "`/metrics`": "/metrics",
    }


def group_queries(http: httpx.Client, frame: pd.DataFrame, members: int) -> list[str]:
    """Seconds until a new group has placed its members, and the milliseconds of its two queries."""
    labels, path = {"labels": {"size": str(members)}}, f"/v1/groups/of-{members}"
    for member in range(members):
        stream, start = f"/v1/streams/{members}-{member}", member * MEMBER_ROWS % (len(frame) - MEMBER_ROWS)
        http.put(stream, json=labels).raise_for_status()
        body, _ = formats.BODIES["JSON table"](frame[start : start + MEMBER_ROWS])
        http.post(f"{stream}/rows", content=body).raise_for_status()
    started = time.perf_counter()
    http.put(path, json=labels).raise_for_status()
    while len(http.get(f"{path}/members").json().get("members", ())) < members:
        time.sleep(0.1)
    seconds = time.perf_counter() - started
    calls = (partial(http.get, f"{path}/{query}") for query in ("components", "members"))
    return [f"{members:,}", f"{seconds:.1f}", *(median_ms([call] * 6) for call in calls)]


def interfaces(size: float, warm_rows: int) -> None:
    tries = {rows: max(round(size * (40 if rows == 1 else 6)), 2) for rows in SIZES}
    frame = readings(warm_rows + sum(rows * count for rows, count in tries.items()))
    columns = [f"{rows:,}" for rows in SIZES]
    with eigenstream_up() as server:
        url = f"http://127.0.0.1:{server.port}"
        with (
            httpx.Client(base_url=url, trust_env=False, timeout=load.STALL_SECONDS) as http,
            Client(url) as client,
            Sender(url) as sender,
        ):
            table = []
            for number, (name, prepare) in enumerate(ways_in(http, client, sender).items()):
                feed = Feed(client, f"stream-{number}", frame, warm_rows)
                table.append([name, *(feed.time(prepare, rows, tries[rows]) for rows in SIZES)])
            print_table(
                f"Milliseconds from sending so many rows of {FEATURES} features to reading the last score",
                ["Way in", *columns],
                table,
            )

            frame.iloc[warm_rows : warm_rows + 200, 0] *= 2  # a fault, for the routes of incidents
            client.push("queried", frame.reset_index(), wait=True)
            table = [
                [name, *(median_ms([prepare(rows)] * tries[rows]) for rows in SIZES)]
                for name, prepare in sized_queries(http, client, frame).items()
            ]
            print_table("Milliseconds for a query of so many rows", ["Query", *columns], table)
            table = [
                [name, median_ms([lambda path=path: http.get(path).raise_for_status()] * tries[1000])]
                for name, path in other_queries(client).items()
            ]
            print_table(f"Other queries, of a stream with {len(frame):,} rows", ["Query", "ms"], table)
            print_table(
                f"A group whose members have {MEMBER_ROWS} rows each",
                ["Members", "Until all are placed, s", "`components`, ms", "`members`, ms"],
                [group_queries(http, frame, max(round(size * members), 3)) for members in (20, 200, 2000)],
            )
