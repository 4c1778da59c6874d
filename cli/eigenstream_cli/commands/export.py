from pathlib import Path
from typing import BinaryIO, cast

import click

from eigenstream.models.export import SUFFIXES, Format, export
from eigenstream_cli.options import option


@click.command()
@click.argument("snapshot", type=click.File("rb"))
@option("--out", type=click.Path(dir_okay=False, path_type=Path), help="By default, standard output.")
@option(
    "--format", "kind", type=click.Choice(list(SUFFIXES)), help="By default from --out's suffix, or json."
)
@option("--model", type=click.Choice(["pca", "autoencoder"]), help="By default both; for ONNX, pca.")
def command(snapshot: BinaryIO, out: Path | None, kind: str | None, model: str | None) -> None:
    """Write a SNAPSHOT file's PCA and autoencoder as JSON, ONNX or C++, to run on a device.

    Get the file from /v1/streams/STREAM/snapshots/VERSION, or give - to read it from a pipe.
    """
    from eigenstream import load

    by_suffix = {suffix: name for name, suffix in SUFFIXES.items()} | {".h": "cpp"}
    kind = kind or by_suffix.get(out.suffix.lower() if out else "", "json")
    if out and out.resolve() == Path(snapshot.name).resolve():
        raise click.BadParameter("that would overwrite the snapshot.", param_hint="--out")
    data = export(load(snapshot.read()), cast(Format, kind), model)
    with click.open_file(out or "-", "wb", lazy=True) as file:
        file.write(data)
