import click

from eigenstream_cli.alert_options import DEFAULT_PUBLIC_URL, NO_TARGETS, AlertOptions, alert_options
from eigenstream_cli.options import option
from eigenstream_cli.server_options import redis_options


@click.command()
@redis_options(required=True)
@alert_options
@option("--notifier-name", help="Unique among notifiers. One that restarts under its name goes on at once.")
@option("--allow-no-targets", is_flag=True, help="Run without targets too, keeping alerts for none.")
def command(
    redis_url: str,
    accept_data_loss: bool,
    alerting: AlertOptions,
    notifier_name: str | None,
    allow_no_targets: bool,
) -> None:
    """Run one notifier against a Redis. Several, with the same targets, share the work."""
    from eigenstream_cli.role import run_role, stop_on_signal, unique_name, use_one_thread

    use_one_thread()

    from eigenstream_store.store import Store
    from eigenstream_workers.alerts.notifier import Notifier

    targets = alerting.targets()
    if not (targets or allow_no_targets):
        raise click.UsageError(NO_TARGETS)

    async def main(store: Store) -> None:
        public_url = alerting.public_url or DEFAULT_PUBLIC_URL
        await Notifier(store, notifier_name or unique_name(), targets, public_url).run(stop_on_signal())

    run_role("notifier", redis_url, main, accept_data_loss=accept_data_loss)
