"""What the operator decides about an API process."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Config:
    on_loopback: bool = True  # only then may the service run without tokens
    admin_token: str | None = field(default=None, repr=False)
    max_streams: int = 20_000
    max_series: int = 50_000  # about single streams, on /metrics
