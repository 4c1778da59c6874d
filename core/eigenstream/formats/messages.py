"""Users' values as they appear in error messages."""

import json

_SHOWN = 60  # characters


def show(value: object) -> str:
    """A short, printable spelling of any value, in JSON's terms."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list | tuple):
        return "an array"
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    if isinstance(value, str):
        shortened = value if len(value) <= _SHOWN else value[:_SHOWN] + "..."
        return json.dumps(shortened, ensure_ascii=not shortened.isprintable())
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return str(value)[:_SHOWN]
