from typing import Any

import click

from eigenstream_cli.server_options import data_option, up_options


@click.command()
@data_option()
@up_options
def command(**options: Any) -> None:
    """Run everything on this machine: the embedded server, the API and the workers."""
    from eigenstream_cli.local import Plan, run_locally

    run_locally(Plan(**options), lambda url: click.echo(f"Eigenstream is at {url}  (Ctrl-C stops it)"))
