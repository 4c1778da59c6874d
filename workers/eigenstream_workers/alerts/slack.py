"""Incoming webhooks of Slack, and of the chat servers that take the same `text`."""

import html
from collections.abc import Sequence

import httpx
import msgspec

from eigenstream_workers.alerts.notices import Notice
from eigenstream_workers.alerts.targets import Post, Target

LABELS_SHOWN = 8
MAX_QUOTED = 200  # characters


class Slack(Target, kw_only=True):
    def compose(self, notices: Sequence[Notice], now: float) -> Post:
        (notice,) = notices
        lines = [notice.summary(_quote), *notice.details(_quote)]
        if labels := sorted(notice.incident.labels.items())[:LABELS_SHOWN]:
            lines.append(" ".join(_quote(f"{name}={value}") for name, value in labels))
        lines.append(f"<{html.escape(notice.link, quote=False)}|Open in Eigenstream>")
        return Post(httpx.URL(self.url), msgspec.json.encode({"text": "\n".join(lines)}), self.headers)


def _quote(text: str) -> str:
    """As code, where nothing is a mention, a link or emphasis. Only a backtick or a line's end could leave it."""
    shown = "".join("'" if each == "`" else each if each.isprintable() else " " for each in text[:MAX_QUOTED])
    return f"`{html.escape(shown, quote=False)}{'…' * (len(text) > MAX_QUOTED)}`"
