"""The Lua files, each with `common.lua` put in after its first line."""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Script:
    source: str
    sha: str
    writes: bool


@cache
def load_script(name: str) -> Script:
    folder = files(__package__) / "lua"
    flags, body = (folder / f"{name}.lua").read_text("utf-8").split("\n", 1)
    source = "\n".join([flags, (folder / "common.lua").read_text("utf-8"), body])
    sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()
    return Script(source, sha, writes="no-writes" not in flags)
