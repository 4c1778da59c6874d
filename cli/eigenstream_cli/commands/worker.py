import os

import click

from eigenstream_cli.options import option
from eigenstream_cli.resources import default_model_memory
from eigenstream_cli.server_options import model_memory_option, redis_options


@click.command()
@redis_options(required=True)
@model_memory_option
@option(
    "--worker-name",
    help="Unique among workers. One that restarts under its name gets its streams back at once.",
)
def command(
    redis_url: str, accept_data_loss: bool, model_memory: int | None, worker_name: str | None
) -> None:
    """Run one worker against a Redis. Workers share the streams among themselves."""
    from eigenstream_cli.role import run_role, stop_on_signal, unique_name, use_one_thread

    use_one_thread()
    os.nice(5)  # when cores are short, senders come first, and a backlog is scored more cheaply anyway

    from eigenstream.detection.rehearsal import rehearse
    from eigenstream_store.store import Store
    from eigenstream_workers.learner import Learner

    rehearse()  # now, and not in the middle of some stream's turn

    async def main(store: Store) -> None:
        memory_bytes = (model_memory or default_model_memory()) * 2**20
        await Learner(store, worker_name or unique_name(), memory_bytes).run(stop_on_signal())

    run_role("worker", redis_url, main, accept_data_loss=accept_data_loss)
