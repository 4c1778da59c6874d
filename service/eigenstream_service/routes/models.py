"""Using a stream's snapshot. Nothing here is learned."""

from collections.abc import Callable

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ValidationError

from eigenstream.batch import Batch
from eigenstream.errors import InputError, LimitError
from eigenstream.formats.body import check_json_size, decode_body
from eigenstream.limits import MAX_CELLS
from eigenstream_service.access import READ
from eigenstream_service.bodies import decoded_body, media_type
from eigenstream_service.names import Name
from eigenstream_service.problems import describe_invalid
from eigenstream_service.schemas.ingest import BATCH_BODY, request_body
from eigenstream_service.schemas.models import Codes, CodesRequest, Components, Reconstruction, TrialScores
from eigenstream_service.service import ServiceParam, service_of
from eigenstream_service.shelf import ModelParam, Opened, VersionParam
from eigenstream_service.tables import Format, as_json, render, table_responses

router = APIRouter(prefix="/v1/streams/{stream}", tags=["Models"], dependencies=[READ])


@router.get("/components", **table_responses(Components))
async def get_components(
    service: ServiceParam, stream: Name, version: VersionParam = None, format: Format = "json"
) -> Response:
    opened = await service.shelf.open(await service.store.streams.get(stream), version)
    snapshot = opened.snapshot
    arrays = ("mean", "scale", "components", "explained_variance", "explained_variance_ratio")
    reply = Components(
        version=opened.summary.version,
        rows_learned=snapshot.rows_learned,
        features=list(snapshot.features),
        drift_degrees=opened.summary.drift_degrees,
        quality=snapshot.quality,
        problems=snapshot.problems,
        **{name: getattr(snapshot, name).tolist() for name in arrays},
    )
    return render(reply, format)


@router.post("/transform", response_model=Codes, openapi_extra=BATCH_BODY)
async def transform(
    request: Request, stream: Name, model: ModelParam = "pca", version: VersionParam = None
) -> Response:
    """The codes of these rows. Missing readings are estimated from the others."""

    def answer(opened: Opened, body: bytes) -> Codes:
        codes = opened.snapshot.transform(_rows(request, opened, body), model)
        return Codes.model_construct(version=opened.summary.version, codes=codes.tolist())

    return await _answer(request, stream, version, answer)


@router.post("/inverse-transform", response_model=Reconstruction, openapi_extra=request_body(CodesRequest))
async def inverse_transform(
    request: Request, stream: Name, model: ModelParam = "pca", version: VersionParam = None
) -> Response:
    """The rows that these codes stand for, in the features' own units."""

    def answer(opened: Opened, body: bytes) -> Reconstruction:
        codes = _codes(body)
        _check_size(len(codes), opened)
        rows = opened.snapshot.inverse_transform(np.array(codes), model).tolist()
        features = list(opened.snapshot.features)
        return Reconstruction.model_construct(version=opened.summary.version, features=features, rows=rows)

    return await _answer(request, stream, version, answer)


@router.post("/score", response_model=TrialScores, openapi_extra=BATCH_BODY)
async def score(request: Request, stream: Name, version: VersionParam = None) -> Response:
    """Score these rows without storing them or opening an incident."""

    def answer(opened: Opened, body: bytes) -> TrialScores:
        batch = _rows(request, opened, body)
        times = [None] * len(batch) if batch.timestamps is None else batch.timestamps.tolist()
        scores, rows = opened.snapshot.score(batch), list(range(len(batch)))
        return TrialScores.from_scores(scores, row=rows, timestamp=times, version=opened.summary.version)

    return await _answer(request, stream, version, answer)


async def _answer(
    request: Request, stream: str, version: int | None, answer: Callable[[Opened, bytes], BaseModel]
) -> Response:
    service = service_of(request)
    opened = await service.shelf.open(await service.store.streams.get(stream), version)
    body = await decoded_body(request, bytes)
    return await service.offload(lambda: as_json(answer(opened, body)))


def _rows(request: Request, opened: Opened, body: bytes) -> Batch:
    batch = decode_body(body, media_type(request), opened.snapshot.features)
    _check_size(len(batch), opened)
    return batch


def _codes(body: bytes) -> list[list[float]]:
    check_json_size(body)
    try:
        codes = CodesRequest.model_validate_json(body).codes
    except ValidationError as error:
        raise InputError(describe_invalid(error.errors())) from error
    for row, code in enumerate(codes):
        if len(code) != len(codes[0]):
            raise InputError(
                f"this code has {len(code)} numbers, and the first has {len(codes[0])}.", row=row
            )
    return codes


def _check_size(rows: int, opened: Opened) -> None:
    if rows * len(opened.snapshot.features) > MAX_CELLS:
        raise LimitError(
            f"The limit is {MAX_CELLS:,} cells, as rows times the stream's features. Send fewer rows."
        )
