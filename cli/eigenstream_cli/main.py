"""The entry point: finds the commands, and turns expected failures into one line."""

import atexit
import gc
import importlib
import pkgutil
from typing import Any

import click

from eigenstream.errors import EigenstreamError
from eigenstream_cli import commands


class LazyGroup(click.Group):
    """Imports a command's module only when the command is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EigenstreamError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="eigenstream")
def main() -> None:
    """Learn what is normal for streams of readings, and explain it when something breaks."""
    gc.set_threshold(10_000)  # a library's import or a batch of rows makes thousands of objects, none garbage
    atexit.register(gc.freeze)  # collecting torch's objects would hold up the exit by half a second
