from typing import TYPE_CHECKING

import click

from eigenstream_cli.alert_options import DEFAULT_PUBLIC_URL, NO_TARGETS, AlertOptions, alert_options
from eigenstream_cli.options import option

if TYPE_CHECKING:
    from eigenstream_workers.alerts.notices import Notice
    from eigenstream_workers.alerts.targets import Target


@click.command()
@alert_options
@option("--stream", help="Send only to the targets that take a stream of this name.")
def command(alerting: AlertOptions, stream: str | None) -> None:
    """Send a test alert to each target. The service need not be running."""
    import asyncio

    from eigenstream_workers.alerts.notices import trial_notice

    if not (targets := alerting.targets()):
        raise click.UsageError(NO_TARGETS)
    chosen = {name: each for name, each in targets.items() if stream is None or each.takes_stream(stream)}
    if not chosen:
        raise click.ClickException(f'No target takes the stream "{stream}".')
    notice = trial_notice(stream or "test", alerting.public_url or DEFAULT_PUBLIC_URL)

    async def try_all() -> list[bool]:
        return await asyncio.gather(*(_try(name, target, notice) for name, target in chosen.items()))

    if not all(asyncio.run(try_all())):
        raise SystemExit(1)


async def _try(name: str, target: Target, notice: Notice) -> bool:
    from contextlib import aclosing

    from eigenstream_workers.alerts.sender import DeliveryError, Sender

    async with aclosing(Sender(target)) as sender:
        try:
            await sender.send([notice])
        except DeliveryError as error:
            click.echo(f"{name}: failed, as {error}.", err=True)
            return False
    click.echo(f"{name}: delivered.")
    return True
