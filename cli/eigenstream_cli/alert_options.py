"""The options that say where alerts go."""

import functools
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eigenstream_cli.options import option

if TYPE_CHECKING:
    from eigenstream_workers.alerts.targets import Target

DEFAULT_PUBLIC_URL = "http://127.0.0.1:8000"
NO_TARGETS = "Say where alerts go, with --alertmanager-url, --webhook-url, --slack-url or --alerts."


@dataclass(frozen=True, repr=False)
class AlertOptions:
    alerts: Path | None
    alertmanager_url: str | None
    webhook_url: str | None
    webhook_secret: str | None
    slack_url: str | None
    public_url: str | None

    def targets(self) -> dict[str, Target]:
        """Those of the file and those of the other options. Raises `SetupError` for a mistake in either."""
        from eigenstream_store.errors import SetupError
        from eigenstream_workers.alerts.configuration import make_target, read_targets
        from eigenstream_workers.alerts.targets import is_web_address

        if self.public_url and not is_web_address(self.public_url):
            raise SetupError("--public-url should start with http:// or https:// and a host.")
        if bool(self.webhook_url) != bool(self.webhook_secret):
            raise SetupError("--webhook-url and --webhook-secret go together, as every webhook is signed.")
        targets = read_targets(self.alerts) if self.alerts else {}
        for name, table in self._tables().items():
            if name in targets:
                raise SetupError(
                    f'{self.alerts} has a target "{name}", and so has an option. Rename the first.'
                )
            targets[name] = make_target(name, table)
        return targets

    def for_child(self, own_url: str) -> dict[str, object]:
        """The same options by name, for a notifier that serves the dashboard at `own_url`."""
        return asdict(self) | {"public_url": self.public_url or own_url}

    def _tables(self) -> dict[str, dict[str, Any]]:
        tables: dict[str, dict[str, Any]] = {}
        for number, url in enumerate((self.alertmanager_url or "").replace(",", " ").split(), 1):
            name = "alertmanager" if number == 1 else f"alertmanager-{number}"
            tables[name] = {"type": "alertmanager", "url": url}
        if self.webhook_url:
            tables["webhook"] = {"type": "webhook", "url": self.webhook_url, "secret": self.webhook_secret}
        if self.slack_url:
            tables["slack"] = {"type": "slack", "url": self.slack_url}
        return tables


_OPTIONS = (
    option("--alertmanager-url", help="Send alerts to this Alertmanager. For a cluster, all, with commas."),
    option("--webhook-url", help="Send alerts to this URL, as Standard Webhooks."),
    option("--webhook-secret", help="Signs them. Prefer the variable: other users can see arguments."),
    option("--slack-url", help="Send alerts to this incoming webhook. Prefer the variable: it is a secret."),
    option("--alerts", type=click.Path(dir_okay=False, path_type=Path), help="TOML file of alert targets."),
    option("--public-url", help="The dashboard's address, for the links in alerts."),
)


def alert_options(command: Callable[..., Any]) -> Any:
    """Gives a command these options as one argument, `alerting`."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> Any:
        alerting = AlertOptions(**{field.name: arguments.pop(field.name) for field in fields(AlertOptions)})
        return command(alerting=alerting, **arguments)

    return functools.reduce(lambda decorated, each: each(decorated), reversed(_OPTIONS), gathered)
