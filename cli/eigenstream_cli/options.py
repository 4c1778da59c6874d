"""Options, each of which is also an EIGENSTREAM_* variable."""

from collections.abc import Callable
from typing import Any

import click


def option[F: Callable[..., Any]](flag: str, *names: str, **attributes: Any) -> Callable[[F], F]:
    """Use in place of `click.option`: `--redis-url` can then be set as EIGENSTREAM_REDIS_URL."""
    variable = "EIGENSTREAM_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_envvar=True, show_default=True, **attributes)


url_option = option("--url", default="http://127.0.0.1:8000", help="Address of the service.")
token_option = option("--token", help="Access token, if the service asks for one.")
