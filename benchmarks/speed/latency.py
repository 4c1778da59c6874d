"""From a POST with `wait=true` to its scores, under the fleet's load, while Redis rewrites its file."""

import asyncio

import redis

from benchmarks.speed import load
from benchmarks.speed.servers import eigenstream_up
from benchmarks.speed.throughput import WORKLOADS, Traffic
from benchmarks.tables import print_table

# The share of the top load, and how many requests there are for each that waits.
CASES = ((1 / 2, 1), (1 / 4, 1), (1 / 8, 1), (1 / 2, 11))


async def latency(size: float, warm_rows: int) -> None:
    workload, table = WORKLOADS["fleet"], []
    batches = max(round(workload.batches * size), 4)
    traffic = Traffic(workload, round(batches * (1 + sum(2 * share for share, _ in CASES))) + 2, warm_rows)
    with eigenstream_up() as server:
        await traffic.warm_up(server)
        top, _ = await traffic.measure(server, batches)
        store = redis.Redis(unix_socket_path=str(server.redis_socket))
        for share, every in CASES:
            streams = list(traffic.rows) * round(2 * share * batches)
            requests = [
                traffic.next_request(stream, workload.batch_rows, "" if number % every else "?wait=true")
                for number, stream in enumerate(streams)
            ]
            per_second = top * share / workload.batch_rows
            rewrites = store.info("persistence")["aof_rewrites"]
            rewriting = asyncio.create_task(rewrite_after(len(requests) / per_second / 3, store))
            latencies = (await load.send_paced(server.port, requests, per_second, connections=64))[::every]
            await rewriting
            rewrites = store.info("persistence")["aof_rewrites"] - rewrites
            waiting = f"{len(latencies):,} of {len(requests):,}"
            table.append(
                [f"{share:.1%}", f"{per_second:,.0f}", waiting, rewrites, *load.percentiles_ms(latencies)]
            )
    print_table(
        "POST to score with wait=true",
        [
            "Of the top load",
            "Requests a second",
            "That wait",
            "Rewrites",
            "Median, ms",
            "p99, ms",
            "Longest, ms",
        ],
        table,
    )


async def rewrite_after(seconds: float, store) -> None:
    def rewrite() -> None:
        if not store.info("persistence")["aof_rewrite_in_progress"]:
            store.bgrewriteaof()

    await asyncio.sleep(seconds)
    await asyncio.to_thread(rewrite)
