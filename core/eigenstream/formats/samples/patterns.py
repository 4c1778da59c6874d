"""Picking series by name."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether any pattern fits a whole name or the part before its `{labels}`. Only `*` is special."""
    either = "|".join(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", pattern)) for pattern in patterns)
    fits = re.compile(either or "(?!)").match
    return lambda name: bool(fits(name) or ("{" in name and fits(name.partition("{")[0])))
