"""Lengths of time on the command line."""

import re

import click

_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


class Duration(click.ParamType[float]):
    """Seconds, from text such as 500ms, 1s, 5m or 2h."""

    name = "duration"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        match = re.fullmatch(r"(\d{0,9}\.?\d{1,9}) ?([a-z]*)", str(value).strip())
        if not match or match[2] not in _SECONDS or not float(match[1]):
            self.fail(f"expected a length of time such as 500ms, 1s or 5m, got {value!r}.", param, ctx)
        return float(match[1]) * _SECONDS[match[2]]


DURATION = Duration()
