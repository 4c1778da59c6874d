"""Reads exports as people really save them, in bounded memory."""

from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.reading import read_file, read_files
from eigenstream.formats.files.recording import Part, Recording

__all__ = ["FileOptions", "Part", "Recording", "read_file", "read_files"]
