"""A map of a stream's recent rows in the plane."""

import asyncio
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from loky import get_reusable_executor

from eigenstream.batch import Batch, Floats
from eigenstream.detection.snapshot import Snapshot
from eigenstream.models.arrays import Indices
from eigenstream.models.options import TSNEOptions
from eigenstream_service.access import READ
from eigenstream_service.history import batch_for
from eigenstream_service.names import Name
from eigenstream_service.schemas.history import MapPage
from eigenstream_service.service import Service, ServiceParam
from eigenstream_service.shelf import ModelParam, VersionParam
from eigenstream_service.tables import Format, render, table_responses
from eigenstream_store.errors import ConflictError

POOL_IDLE_S = 60

router = APIRouter(tags=["Models"], dependencies=[READ])


@router.get("/v1/streams/{stream}/map", **table_responses(MapPage))
async def get_map(
    service: ServiceParam,
    stream: Name,
    model: ModelParam = "tsne",
    limit: Annotated[int, Query(ge=2, le=10_000, description="How many of the latest rows.")] = 1000,
    version: VersionParam = None,
    format: Format = "json",
) -> Response:
    """`tsne` lays out a sample of the rows anew, which takes seconds. Any other model gives its first two codes."""
    record = await service.store.streams.get(stream)
    opened, end_row = await service.shelf.open(record, version), record.count("rows_scored")
    with service.queries.take():
        span = await service.store.log.rows(stream, max(0, end_row - limit), end_row)
        table = await service.store.scores.read(stream, span.first_row, span.end_row)
        if len(span.batch) < 2:
            raise ConflictError("A map needs at least two scored rows.")
        batch = batch_for(opened.snapshot, span.batch)
        if model == "tsne":
            chosen, points = await _tsne(service, opened.snapshot, batch, record.settings.models.tsne)
        else:
            codes = await service.offload(lambda: opened.snapshot.transform(batch, model))
            chosen, points = np.arange(len(batch)), np.pad(codes[:, :2], ((0, 0), (0, 1)))[:, :2]
    rows = span.first_row + chosen
    page = MapPage.model_construct(
        version=opened.summary.version,
        model=model,
        row=rows.tolist(),
        timestamp=span.timestamps[chosen].tolist(),
        codes=points.tolist(),
        anomalous=np.isin(rows, table.rows[table.scores.anomalous]).tolist(),
        next_row=span.end_row,
    )
    return render(page, format)


async def _tsne(
    service: Service, snapshot: Snapshot, batch: Batch, options: TSNEOptions | None
) -> tuple[Indices, Floats]:
    """In another process, so that ingest does not wait for it."""
    from eigenstream.models.tsne import tsne_map  # scikit-learn's manifold package is slow to import

    with service.maps.take():
        seen = await service.offload(lambda: snapshot.explain(batch))
        readings = np.where(np.isnan(seen.observed), seen.expected, seen.observed)
        pool = get_reusable_executor(max_workers=1, timeout=POOL_IDLE_S)
        laid_out: tuple[Indices, Floats] = await asyncio.wrap_future(pool.submit(tsne_map, readings, options))
        return laid_out
