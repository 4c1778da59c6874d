"""Taking samples from OpenTelemetry's SDKs and collector."""

from fastapi import APIRouter, Request, Response
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from eigenstream.formats.samples.otlp import decode_otlp
from eigenstream_service.access import WRITE
from eigenstream_service.bodies import media_type
from eigenstream_service.problems import UnsupportedError
from eigenstream_service.sample_intake import Received, receive
from eigenstream_service.schemas.ingest import request_body

JSON, PROTOBUF = "application/json", "application/x-protobuf"

router = APIRouter(tags=["Receivers"], dependencies=[WRITE])


@router.post(
    "/v1/metrics",
    openapi_extra=request_body(dict, PROTOBUF),
    responses={
        200: {"content": {PROTOBUF: {}}, "description": "Stored, but for what `partialSuccess` counts."}
    },
)
async def otlp_metrics(request: Request) -> Response:
    """OTLP/HTTP metrics, in protobuf or JSON. Each resource becomes a stream."""
    kind = media_type(request).partition(";")[0].strip().lower()
    if kind not in (JSON, PROTOBUF):
        raise UnsupportedError(f"Set Content-Type to {PROTOBUF} or {JSON}.")
    reply = _reply(await receive(request, lambda data: decode_otlp(data, is_json=kind == JSON)))
    return Response(MessageToJson(reply) if kind == JSON else reply.SerializeToString(), media_type=kind)


def _reply(received: Received) -> ExportMetricsServiceResponse:
    reply = ExportMetricsServiceResponse()
    if counts := received.unusable.counts | received.skipped.counts:
        reasons = ", ".join(f"{reason} ({count})" for reason, count in counts.items())
        reply.partial_success.rejected_data_points = sum(counts.values())
        reply.partial_success.error_message = f"Not used: {reasons}. {received.refusal or ''}".strip()
    return reply
