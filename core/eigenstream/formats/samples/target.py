"""What Prometheus's `up` series says about a target: which labels all its series share, and when it has left."""

import msgspec

from eigenstream.formats.samples.names import split
from eigenstream.formats.samples.samples import ENDED

FORGET_AFTER_S = 600  # an `up` that got no stale marker, because its labels changed while Prometheus was down


def is_up(series: str) -> bool:
    return series == "up" or series.startswith("up{")


class Target(msgspec.Struct):
    ups: dict[str, float] = msgspec.field(default_factory=dict)  # those that are live, with their last time
    last_time: float = 0.0
    shared_pairs: list[str] = msgspec.field(default_factory=list)
    has_left: bool = False

    def note(self, up: str, time: float, value: float) -> None:
        if time < self.last_time - FORGET_AFTER_S or time <= self.ups.get(up, 0):
            return
        self.last_time = max(self.last_time, time)
        ups = self.ups | {up: 0.0 if value == ENDED else time}
        self.ups = {name: seen for name, seen in ups.items() if seen > self.last_time - FORGET_AFTER_S}
        self.has_left = not self.ups
        if self.ups:
            self.shared_pairs = sorted(set.intersection(*(set(split(name)[1]) for name in self.ups)))

    def shorten(self, series: str) -> str:
        """Without the target's labels, so that a feature has the same name on every target."""
        metric, _, inner = series.partition("{")
        if not self.shared_pairs or not inner.endswith("}"):
            return series
        inner = f",{inner[:-1]},"
        for pair in self.shared_pairs:
            inner = inner.replace(f",{pair},", ",")
        return metric if inner == "," else f"{metric}{{{inner[1:-1]}}}"
