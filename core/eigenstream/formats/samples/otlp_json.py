"""OTLP's JSON, read into objects that answer as its protobuf messages do. Protobuf's own reader is too slow."""

import msgspec


class _Message(msgspec.Struct, rename="camel", gc=False):
    def WhichOneof(self, _: str) -> str | None:
        """Each message has one `oneof`, whose fields are those that are None unless given."""
        return next((name for name in self.__struct_fields__ if getattr(self, name) is not None), None)


class Values(_Message):
    values: tuple[AnyValue, ...] = ()


class AnyValue(_Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: Values | None = None


class KeyValue(_Message):
    key: str = ""
    value: AnyValue = msgspec.field(default_factory=AnyValue)


class Point(_Message):
    as_double: float | None = None
    as_int: int | None = None
    time_unix_nano: int = 0
    flags: int = 0
    attributes: tuple[KeyValue, ...] = ()

    def WhichOneof(self, _: str) -> str | None:
        return "as_double" if self.as_double is not None else None if self.as_int is None else "as_int"


class Points(_Message):
    data_points: tuple[Point, ...] = ()
    is_monotonic: bool = False
    aggregation_temporality: int | str = 0


class Metric(_Message):
    gauge: Points | None = None
    sum: Points | None = None
    histogram: Points | None = None
    exponential_histogram: Points | None = None
    summary: Points | None = None
    name: str = ""

    def WhichOneof(self, group: str) -> str | None:
        return None if (found := super().WhichOneof(group)) == "name" else found


class ScopeMetrics(_Message):
    metrics: tuple[Metric, ...] = ()


class Resource(_Message):
    attributes: tuple[KeyValue, ...] = ()


class ResourceMetrics(_Message):
    resource: Resource = msgspec.field(default_factory=Resource)
    scope_metrics: tuple[ScopeMetrics, ...] = ()


class Request(_Message):
    resource_metrics: tuple[ResourceMetrics, ...] = ()


# Not strict, because 64-bit integers and NaN come in quotes.
parse_request = msgspec.json.Decoder(Request, strict=False).decode
