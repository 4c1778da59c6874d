from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from eigenstream_cli.options import option
from eigenstream_cli.server_options import store_options


@click.group()
def command() -> None:
    """Manage access tokens. Once there has been one, every request needs one."""


@command.command()
@click.argument("name")
@option(
    "--scope",
    type=click.Choice(["write", "read", "admin"]),
    multiple=True,
    required=True,
    help="May be repeated.",
)
@option("--prefix", default="", help="Write only to streams whose names start with this.")
@store_options
def create(name: str, scope: tuple[Any, ...], prefix: str, data: Path, redis_url: str | None) -> None:
    """Make a token and print its secret, which cannot be shown again."""
    from eigenstream_cli.redis_access import with_store

    if prefix and set(scope) != {"write"}:
        raise click.UsageError("--prefix limits only writing, so give it with --scope write alone.")
    if not name or not name.isprintable():
        raise click.BadParameter("use printable characters.", param_hint="NAME")
    click.echo(with_store(redis_url, data, lambda store: store.tokens.create(name, frozenset(scope), prefix)))


@command.command("list")
@store_options
def list_tokens(data: Path, redis_url: str | None) -> None:
    """Show each token's name, scopes, date and prefix."""
    from eigenstream_cli.redis_access import with_store

    for token in with_store(redis_url, data, lambda store: store.tokens.all()):
        created = datetime.fromtimestamp(token.created_at, UTC).date()
        click.echo(f"{token.name:24} {','.join(sorted(token.scopes)):16} {created}  {token.prefix}".rstrip())


@command.command()
@click.argument("name")
@store_options
def revoke(name: str, data: Path, redis_url: str | None) -> None:
    """End a token. No API accepts it once this returns."""
    from eigenstream_cli.redis_access import with_store

    with_store(redis_url, data, lambda store: store.tokens.revoke(name))
    click.echo(f"Revoked {name}.")


@command.command()
@click.confirmation_option(prompt="Revoke every token, and let anyone on this machine in without one?")
@store_options
def clear(data: Path, redis_url: str | None) -> None:
    """Revoke all tokens, and make a service on loopback open again."""
    from eigenstream_cli.redis_access import with_store

    with_store(redis_url, data, lambda store: store.tokens.clear())
    click.echo("There are no tokens now.")
