"""Reads the operator's targets. No message here repeats a value, as it may be a secret."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from eigenstream_store.errors import SetupError
from eigenstream_workers.alerts.alertmanager import Alertmanager
from eigenstream_workers.alerts.slack import Slack
from eigenstream_workers.alerts.targets import Target
from eigenstream_workers.alerts.webhook import Webhook

_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def read_targets(path: Path) -> dict[str, Target]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8. Save it in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from None
    tables = document.pop("targets", {})
    if document or not tables or not isinstance(tables, dict):
        raise SetupError(
            f"{path} should hold one or more tables, each headed [targets.NAME], and nothing else."
        )
    return {name: make_target(name, _expand(table, path), f"{path}: ") for name, table in tables.items()}


def make_target(name: str, table: Mapping[str, Any], place: str = "") -> Target:
    if not _NAME.fullmatch(name):
        raise SetupError(
            f"{place}A target's name has up to 64 letters, digits, dots, hyphens and underscores."
        )
    try:
        target: Target = msgspec.convert(table, Alertmanager | Slack | Webhook)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace(" - at ", ", in ")
        if "`type`" in problem:
            problem = 'Its `type` should be "alertmanager", "webhook" or "slack"'
        raise SetupError(f'{place}Target "{name}": {problem}.') from None
    return target


def _expand(value: Any, path: Path) -> Any:
    def look_up(match: re.Match[str]) -> str:
        if not (text := os.environ.get(match[1], "").strip()):
            raise SetupError(f"{path} needs the environment variable {match[1]}, which is not set.")
        return text

    if isinstance(value, dict):
        return {key: _expand(each, path) for key, each in value.items()}
    if isinstance(value, list):
        return [_expand(each, path) for each in value]
    return _VARIABLE.sub(look_up, value) if isinstance(value, str) else value
