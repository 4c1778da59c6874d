from pathlib import Path

import click

from eigenstream_cli.options import option
from eigenstream_cli.server_options import api_options, redis_options


@click.command()
@redis_options(required=True)
@api_options
@option("--listen-fd", type=int, hidden=True)
@option(
    "--redis-folder",
    type=click.Path(path_type=Path),
    help="Where Redis writes, if here: rows are refused before its disk fills.",
)
def command(
    redis_url: str,
    accept_data_loss: bool,
    host: str,
    port: int,
    admin_token: str | None,
    max_streams: int,
    max_series: int,
    listen_fd: int | None,
    redis_folder: Path | None,
) -> None:
    """Run one API process against a Redis."""
    import socket

    from eigenstream_cli.role import run_role, use_one_thread

    use_one_thread()

    from eigenstream_cli.listener import check_closed, is_on_loopback, listen, local_url
    from eigenstream_service.config import Config
    from eigenstream_service.server import serve
    from eigenstream_store.store import Store

    listener = listen(host, port) if listen_fd is None else socket.socket(fileno=listen_fd)

    async def main(store: Store) -> None:
        if listen_fd is None:  # otherwise `up` has done both
            await check_closed(store, listener, admin_token)
            click.echo(f"The API is at {local_url(listener)}")
        await serve(Config(is_on_loopback(listener), admin_token, max_streams, max_series), store, listener)

    run_role("api", redis_url, main, accept_data_loss=accept_data_loss, folder=redis_folder)
