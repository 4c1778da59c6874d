"""The options of the commands that run the service or reach its Redis."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from eigenstream_cli.alert_options import alert_options
from eigenstream_cli.options import option

MIN_ADMIN_TOKEN_LENGTH = 16


def stack[F: Callable[..., Any]](*options: Callable[[F], F]) -> Callable[[F], F]:
    return lambda function: reduce(lambda decorated, each: each(decorated), reversed(options), function)


def data_option[F: Callable[..., Any]](default: str = "eigenstream-data") -> Callable[[F], F]:
    kind = click.Path(file_okay=False, path_type=Path)
    return option("--data", type=kind, default=default, help="Folder of the embedded server's data.")


def redis_options[F: Callable[..., Any]](*, required: bool) -> Callable[[F], F]:
    use = "Redis to use" if required else "Use this Redis in place of the embedded server"
    return stack(
        option(
            "--redis-url",
            required=required,
            help=f"{use}: redis://, rediss:// or unix://. Any node of a cluster.",
        ),
        option(
            "--accept-data-loss", is_flag=True, help="Use a Redis that does not sync every write to disk."
        ),
    )


def _check_admin_token(_: click.Context, __: click.Parameter, token: str | None) -> str | None:
    if token and len(token) < MIN_ADMIN_TOKEN_LENGTH:
        raise click.BadParameter(f"use at least {MIN_ADMIN_TOKEN_LENGTH} characters.")
    return token or None


def api_options[F: Callable[..., Any]](function: F) -> F:
    return stack(
        option("--host", default="127.0.0.1", help="Address to listen on. Off loopback, a token is needed."),
        option("--port", type=click.IntRange(0, 65535), default=8000, help="0 picks a free one."),
        option(
            "--admin-token",
            callback=_check_admin_token,
            help="A secret with the admin scope. Prefer the variable: other users can see arguments.",
        ),
        option(
            "--max-streams", type=click.IntRange(1), default=20_000, help="New streams are refused past this."
        ),
        option(
            "--max-series",
            type=click.IntRange(0),
            default=50_000,
            help="Cap on /metrics series about single streams.",
        ),
    )(function)


model_memory_option = option(
    "--model-memory",
    type=click.IntRange(1),
    help="MiB of models that a worker holds before it drops the least used.  "
    "[default: a quarter of the memory, shared among workers]",
)


def up_options[F: Callable[..., Any]](function: F) -> F:
    """Those that make a `Plan`, but for `--data`."""
    options: Callable[[F], F] = stack(
        api_options,
        option(
            "--workers",
            type=click.IntRange(1, 32),
            help="Worker processes.  [default: one for each core and 2 GiB of memory, up to 8]",
        ),
        option(
            "--apis",
            type=click.IntRange(1, 32),
            help="API processes.  [default: one for every four cores, up to 4]",
        ),
        redis_options(required=False),
        option(
            "--redis-memory",
            type=click.IntRange(16),
            help="MiB that the embedded server may use.  [default: half the memory]",
        ),
        model_memory_option,
        alert_options,
    )
    return options(function)


def store_options[F: Callable[..., Any]](function: F) -> F:
    """For a command that works on the stored data."""
    return stack(data_option(), option("--redis-url", help="The service's Redis, if not the embedded one."))(
        function
    )
