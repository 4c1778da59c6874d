"""Keeping, fetching and going back to snapshots."""

from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Path, Request, Response
from msgspec.structs import asdict

from eigenstream.detection.snapshot import load
from eigenstream.models.export import MEDIA_TYPES, SUFFIXES, export
from eigenstream.models.export import Format as ExportFormat
from eigenstream_service.access import ADMIN, READ
from eigenstream_service.bodies import decoded_body
from eigenstream_service.names import Name
from eigenstream_service.orders import give_order
from eigenstream_service.schemas.ingest import request_body
from eigenstream_service.schemas.models import SnapshotList, SnapshotSummary
from eigenstream_service.schemas.streams import Stream
from eigenstream_service.service import Service, ServiceParam
from eigenstream_service.tables import Format, as_json, render, table_responses
from eigenstream_store.entries import NewEntry

FILE_TYPE = "application/octet-stream"

router = APIRouter(prefix="/v1/streams/{stream}", tags=["Snapshots"])

Version = Annotated[int, Path(ge=1, le=2**53)]
_ORDER: dict[str, Any] = {
    "dependencies": [ADMIN],
    "response_model": Stream,
    "responses": {202: {"model": Stream, "description": "Stored, and still queued behind earlier rows."}},
}


@router.get("/snapshots", dependencies=[READ], **table_responses(SnapshotList))
async def list_snapshots(service: ServiceParam, stream: Name, format: Format = "json") -> Response:
    """The oldest first. Recent ones are all kept, and older ones ever further apart."""
    await service.store.streams.get(stream)
    summaries = await service.store.snapshots.summaries(stream)
    return render(SnapshotList(snapshots=[SnapshotSummary(**asdict(each)) for each in summaries]), format)


@router.get(
    "/snapshots/{version}",
    dependencies=[READ],
    response_class=Response,
    responses={200: {"content": {FILE_TYPE: {}}}},
)
async def download_snapshot(service: ServiceParam, stream: Name, version: Version) -> Response:
    """The file, which `eigenstream.load` opens."""
    _, file = await service.store.snapshots.read(stream, version)
    return as_download(file, f"{stream}-{version}.safetensors")


@router.get(
    "/snapshots/{version}/export",
    dependencies=[READ],
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}},
)
async def export_snapshot(
    service: ServiceParam,
    stream: Name,
    version: Version,
    format: ExportFormat = "json",
    model: Literal["pca", "autoencoder"] | None = None,
) -> Response:
    """The scaling, PCA and autoencoder for a device. ONNX holds one model, by default `pca`."""
    opened = await service.shelf.open(await service.store.streams.get(stream), version)
    file = await service.offload(lambda: export(opened.snapshot, format, model))
    return as_download(file, f"{stream}-{version}{SUFFIXES[format]}", MEDIA_TYPES[format])


@router.post("/snapshots", openapi_extra=request_body(None, FILE_TYPE), **_ORDER)
async def upload_snapshot(request: Request, service: ServiceParam, stream: Name) -> Response:
    """Replace the stream's model with this file's, or start a new stream warm from it."""
    file = await decoded_body(request, bytes)
    await service.offload(lambda: load(file))
    await service.catalog.configure(stream, {})
    return await _order(service, stream, NewEntry("restore", file))


@router.post("/snapshots/{version}/restore", **_ORDER)
async def restore_snapshot(service: ServiceParam, stream: Name, version: Version) -> Response:
    """Roll the model back. It is published as a new version, and the history stays."""
    _, file = await service.store.snapshots.read(stream, version)
    return await _order(service, stream, NewEntry("restore", file))


@router.post("/reset", **_ORDER)
async def reset_stream(service: ServiceParam, stream: Name) -> Response:
    """Forget the model and its `baseline`, and warm up again, as after an overhaul. The history stays."""
    await service.catalog.configure(stream, {"baseline": None}, create=False)
    return await _order(service, stream, NewEntry("reset"))


@router.put("/snapshots/{version}/pin", dependencies=[ADMIN], status_code=204)
async def pin_snapshot(service: ServiceParam, stream: Name, version: Version) -> None:
    """Keep this snapshot whatever its age."""
    await service.store.snapshots.pin(stream, version)


@router.delete("/snapshots/{version}/pin", dependencies=[ADMIN], status_code=204)
async def unpin_snapshot(service: ServiceParam, stream: Name, version: Version) -> None:
    await service.store.snapshots.pin(stream, version, pinned=False)


async def _order(service: Service, stream: str, order: NewEntry) -> Response:
    if record := await give_order(service, stream, order):
        return as_json(Stream.of(record))
    return as_json(Stream.of(await service.store.streams.get(stream)), 202)


def as_download(file: bytes, name: str, media_type: str = FILE_TYPE) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(file, headers={"Content-Disposition": disposition}, media_type=media_type)
