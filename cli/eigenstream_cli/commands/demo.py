from typing import Any

import click

from eigenstream_cli.options import token_option
from eigenstream_cli.server_options import data_option, up_options


@click.command()
@data_option("eigenstream-demo-data")
@up_options
@token_option
def command(token: str | None, **options: Any) -> None:
    """Run `up`, with this machine's own metrics and a few simulated devices that develop faults."""
    import threading

    from eigenstream_cli.local import Plan, run_locally
    from eigenstream_cli.simulation import feed_demo

    plan, stop = Plan(**options), threading.Event()

    def feed(url: str) -> None:
        click.echo(f"Eigenstream is at {url}  (Ctrl-C stops it)")
        click.echo("A simulated device is about to develop a fault. Open that address to watch.")
        threading.Thread(target=feed_demo, args=(url, stop, token or plan.admin_token), daemon=True).start()

    run_locally(plan, feed, stop.set)
