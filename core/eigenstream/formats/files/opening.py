"""Tells a file's format from its first bytes, whatever its name says."""

import codecs
import gzip
import io
from pathlib import Path
from typing import TextIO

from eigenstream.errors import InputError
from eigenstream.formats.files.delimited import open_delimited
from eigenstream.formats.files.objects import is_remark, open_objects
from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.parquet import open_parquet
from eigenstream.formats.files.source import Source, TableError
from eigenstream.formats.messages import show


def open_source(path: Path, folder: Path, options: FileOptions) -> Source:
    if path.exists() and not path.is_file():
        raise TableError("this is a folder or a pipe, and not a file", "Name the files, as in exports/*.csv.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return open_parquet(path, folder, options)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise TableError("this is a workbook or a zip archive", "Save the table as CSV, or unpack it.")
    encoding = _checked(options.encoding)

    def open_text() -> TextIO:
        file = gzip.GzipFile(path) if magic.startswith(b"\x1f\x8b") else path.open("rb")
        return io.TextIOWrapper(file, encoding, newline="")

    with open_text() as text:
        start = "".join("".join(line.split()) for line in text.read(4000).splitlines() if not is_remark(line))
    if start.startswith(("{", "[{", "[[", "[]")):
        return open_objects(open_text, options, array=start[0] == "[")
    return open_delimited(open_text, options)


def _checked(encoding: str) -> str:
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except LookupError as error:
        raise InputError(f"There is no encoding {show(encoding)}. Try cp1252 or utf-16.") from error
    return "utf-8-sig" if name == "utf-8" else name
