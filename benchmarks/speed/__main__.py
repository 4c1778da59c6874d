"""Speed and memory: all parts, or those named. Run it on a quiet machine."""

import inspect
import time
from functools import partial

import click
import uvloop

from benchmarks.speed import commands, interfaces, latency, library, many_streams, startup, throughput

PARTS = {
    **{name: partial(throughput.side_by_side, name) for name in throughput.WORKLOADS},
    "latency": latency.latency,
    "detector": library.detector_pace,
    "sizes": library.state_sizes,
    "startup": lambda size, _: startup.startup(size),
    "interfaces": interfaces.interfaces,
    "commands": commands.commands,
    "streams": many_streams.many_streams,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--size", default=1.0, type=click.FloatRange(0.001), help="Scales the rows, or the live streams."
)
@click.option(
    "--warm-rows", default=throughput.WARM_ROWS, help="Rows each stream learns before the clock starts."
)
def main(parts, size, warm_rows):
    for name in parts or PARTS:
        started = time.perf_counter()
        if inspect.iscoroutine(work := PARTS[name](size, warm_rows)):
            uvloop.run(work)
        click.echo(f"({name} took {time.perf_counter() - started:.0f} s)", err=True)


main()
