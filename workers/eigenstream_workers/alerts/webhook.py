"""Signed webhooks, as https://www.standardwebhooks.com specifies them."""

import base64
import hmac
from collections.abc import Sequence
from contextlib import suppress

import httpx
import msgspec

from eigenstream_workers.alerts.notices import Notice, moment
from eigenstream_workers.alerts.targets import Post, Target

MIN_KEY_BYTES = 16
_INTERNAL_FIELDS = ("generation", "number")


class Webhook(Target, kw_only=True):
    secret: str  # several, with spaces between them, while one replaces another

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keys()

    def compose(self, notices: Sequence[Notice], now: float) -> Post:
        (notice,) = notices
        body, timestamp = _body(notice), str(int(now))
        signed = f"{notice.id}.{timestamp}.".encode() + body
        signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in self._keys())
        headers = {
            "webhook-id": notice.id,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
        }
        return Post(httpx.URL(self.url), body, self.headers | headers)

    def _keys(self) -> list[bytes]:
        with suppress(ValueError):
            texts = [each.removeprefix("whsec_") for each in self.secret.split()]
            keys = [base64.b64decode(text + "=" * (-len(text) % 4), validate=True) for text in texts]
            if min(map(len, keys)) >= MIN_KEY_BYTES:
                return keys
        raise ValueError(
            f"The secret should be at least {MIN_KEY_BYTES} bytes in base64, "
            "such as `echo whsec_$(openssl rand -base64 32)` prints"
        )


def _body(notice: Notice) -> bytes:
    incident = notice.incident
    ended_at = incident.resolved_at if notice.type == "resolved" else None
    fields = {k: v for k, v in msgspec.structs.asdict(incident).items() if k not in _INTERNAL_FIELDS}
    return msgspec.json.encode(
        {
            "type": f"incident.{notice.type}",
            "timestamp": moment(incident.opened_at if ended_at is None else ended_at),
            "data": fields | {"summary": notice.summary(), "late": notice.late, "url": notice.link},
        }
    )
