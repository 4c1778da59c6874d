"""OTLP metrics: a stream for each resource, and a feature for each series of a gauge or a sum."""

import re
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from eigenstream.errors import InputError
from eigenstream.formats.samples.names import braces, fit, pair
from eigenstream.formats.samples.otlp_json import parse_request
from eigenstream.formats.samples.patterns import matcher
from eigenstream.formats.samples.samples import Decoded, Samples, check_counts
from eigenstream.limits import MAX_FEATURE_NAME

_CUMULATIVE = (2, "AGGREGATION_TEMPORALITY_CUMULATIVE")
_NO_RECORDED_VALUE = 1

_SERVICE = ("service.namespace", "service.name")
_SCOPE = ("deployment.environment", "deployment.environment.name", "k8s.cluster.name", "k8s.namespace.name")
_MACHINE = ("host.name", "k8s.pod.name", "k8s.container.name", "container.name")
_INSTANCE = "service.instance.id"
# These only describe a resource, and may change with a release. Any other attribute tells resources apart.
_DESCRIPTIONS = (
    *("telemetry.*", "os.*", "cloud.*", "*.version", "process.command*", "process.executable.path"),
    *("host.arch", "host.type", "host.ip", "host.mac", "host.cpu.*", "host.image.*", "container.image.*"),
)
_WHEREABOUTS = ("service.*", "host.*", "k8s.*", "container.*", "process.*")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def decode_otlp(data: bytes, *, is_json: bool) -> Decoded:
    try:
        request: Any = parse_request(data) if is_json else ExportMetricsServiceRequest.FromString(data)
        return _read(request)
    except (DecodeError, ValueError, RecursionError, OverflowError) as error:
        if isinstance(error, InputError):
            raise
        form = f"JSON ({error})" if is_json else "protobuf"
        raise InputError(f"The body is not an OTLP metrics request in {form}.") from error


def _read(request: Any) -> Decoded:
    decoded, count = Decoded("otlp"), 0
    check_counts(0, len(request.resource_metrics))
    for each in request.resource_metrics:
        stream = _stream_of(decoded, {it.key: _as_text(it.value) for it in each.resource.attributes})
        for metric in (metric for scope in each.scope_metrics for metric in scope.metrics[:]):
            if kind := metric.WhichOneof("data"):
                data = getattr(metric, kind)
                points = data.data_points
                check_counts(count := count + len(points))
                if kind in ("gauge", "sum"):
                    _add_points(stream, _name_of(metric.name, kind, data), points[:])
                else:
                    stream.skipped.add("histogram", metric.name, len(points))
    return decoded


def _stream_of(decoded: Decoded, attributes: dict[str, str]) -> Samples:
    known = [key for key in (*_SERVICE, *_SCOPE, *_MACHINE, _INSTANCE) if key in attributes]
    # Without a service, the resource may be a process or a node, which only its whereabouts name.
    is_description = matcher(_DESCRIPTIONS + _WHEREABOUTS * ("service.name" in attributes))
    others = [key for key in sorted(attributes) if key not in known and not is_description(key)]
    labels = {key: attributes[key] for key in (*known, *others)}
    service = ".".join(value for key, value in labels.items() if key in _SERVICE)
    instance = labels.get(_INSTANCE, "")
    is_run = bool(_UUID.fullmatch(instance))
    # An instance that has a lasting name keeps its stream when it moves.
    unnamed = (*_SERVICE, *_MACHINE) if instance and not is_run else _SERVICE
    place = ",".join(value for key, value in labels.items() if key not in unnamed)
    stream = decoded.stream("@".join(filter(None, (service, place))) or "unknown_service", labels)
    stream.is_transient = is_run or "process.pid" in labels
    return stream


def _name_of(metric: str, kind: str, data: Any) -> str:
    """A counter gets `_total`, as in Prometheus, and the detector then takes its rate."""
    if kind == "sum" and data.is_monotonic and data.aggregation_temporality in _CUMULATIVE:
        metric = metric.removesuffix("_total") + "_total"
    return fit(metric, MAX_FEATURE_NAME)


def _add_points(stream: Samples, name: str, points: Iterable[Any]) -> None:
    for point in points:
        attributes = point.attributes
        series = name + braces(map(_pair, attributes[:])) if attributes else name
        field, time = point.WhichOneof("value"), point.time_unix_nano / 1e9
        if time and point.flags & _NO_RECORDED_VALUE:
            stream.add(series, time, None)
        elif time and field:
            stream.add(series, time, float(getattr(point, field)))
        else:
            stream.skipped.add("malformed", series)


def _pair(attribute: Any) -> str:
    value = attribute.value
    return pair(attribute.key, value.string_value or _as_text(value))


def _as_text(value: Any) -> str:
    match kind := value.WhichOneof("value"):
        case "array_value":
            return ",".join(map(_as_text, value.array_value.values))
        case "bool_value":
            return str(value.bool_value).lower()
        case "string_value" | "int_value" | "double_value":
            return str(getattr(value, kind))
    return ""
