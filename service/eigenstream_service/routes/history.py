"""Scores, readings, codes and explanations of the rows that are kept."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Response
from numpy.typing import NDArray

from eigenstream.errors import InputError
from eigenstream.limits import MAX_FEATURES
from eigenstream_service.access import READ
from eigenstream_service.history import CONTEXT_ROWS, Page, batch_for, paused_rows, read_rows, read_scores
from eigenstream_service.names import Name
from eigenstream_service.ranges import Points, RangeParam, peaks
from eigenstream_service.schemas.history import CodePage, ExplanationPage, RowPage, ScorePage
from eigenstream_service.service import ServiceParam
from eigenstream_service.shelf import ModelParam, Opened, VersionParam
from eigenstream_service.tables import Format, render, table_responses

router = APIRouter(prefix="/v1/streams/{stream}", tags=["History"], dependencies=[READ])


@router.get("/scores", **table_responses(ScorePage))
async def get_scores(
    service: ServiceParam, stream: Name, wanted: RangeParam, points: Points = None, format: Format = "json"
) -> Response:
    """An expired `from_row` gets 410, with the oldest row kept."""
    record = await wanted.open(service, stream)
    with service.queries.take():
        table, next_row = await read_scores(service.store, record, wanted, points)
        return render(ScorePage.of(table, next_row=next_row), format)


@router.get("/rows", **table_responses(RowPage))
async def get_rows(
    service: ServiceParam, stream: Name, wanted: RangeParam, format: Format = "json"
) -> Response:
    """The readings as they were accepted."""
    record = await wanted.open(service, stream)
    with service.queries.take():
        page = await read_rows(service.store, record, wanted)
        batch = page.span.batch

        def reply() -> Response:
            rows = batch.values[page.chosen].tolist()
            return render(
                RowPage.model_construct(features=list(batch.features), rows=rows, **page.columns()), format
            )

        return await service.offload(reply)


@router.get("/codes", **table_responses(CodePage))
async def get_codes(
    service: ServiceParam,
    stream: Name,
    wanted: RangeParam,
    model: ModelParam = "pca",
    version: VersionParam = None,
    format: Format = "json",
) -> Response:
    """The rows through one snapshot. To follow them as a feed, pin a `version`, and pass `next_row` and `wait`."""
    record = await wanted.open(service, stream)
    opened = await service.shelf.open(record, version)
    with service.queries.take():
        page = await read_rows(service.store, record, wanted, context=CONTEXT_ROWS)

        def reply() -> Response:
            codes = []
            if len(page.chosen):
                codes = opened.snapshot.transform(batch_for(opened.snapshot, page.span.batch), model)[
                    page.chosen
                ].tolist()
            table = CodePage.model_construct(
                version=opened.summary.version, model=model, codes=codes, **page.columns()
            )
            return render(table, format)

        return await service.offload(reply)


@router.get("/explanation", **table_responses(ExplanationPage))
async def get_explanation(
    service: ServiceParam,
    stream: Name,
    wanted: RangeParam,
    points: Points = None,
    feature: Annotated[list[str] | None, Query(description="Only these features.")] = None,
    top: Annotated[
        int, Query(ge=1, le=MAX_FEATURES, description="Only this many, those with the most error.")
    ] = MAX_FEATURES,
    version: VersionParam = None,
    format: Format = "json",
) -> Response:
    """Each reading beside what one snapshot expects of it, and its error.

    When thinned, each cell is from the row of its part in which that feature's error peaked. A row
    outside `active_when` or in a maintenance window has no expected value and no error.
    """
    record = await wanted.open(service, stream)
    opened = await service.shelf.open(record, version)
    if unknown := set(feature or ()) - set(opened.snapshot.features):
        raise InputError("this snapshot has no such feature. /components lists them.", feature=min(unknown))
    with service.queries.take():
        page = await read_rows(service.store, record, wanted, whole=points is not None, context=CONTEXT_ROWS)
        paused = await paused_rows(service.store, record.name, page.span)
        return await service.offload(
            lambda: render(_explain(opened, page, paused, points, feature, top), format)
        )


def _explain(
    opened: Opened,
    page: Page,
    paused: NDArray[np.intp],
    points: int | None,
    features: list[str] | None,
    top: int,
) -> ExplanationPage:
    snapshot, known = opened.snapshot, list(opened.snapshot.features)
    columns = np.array([known.index(name) for name in features] if features else range(len(known)))
    matrices: dict[str, Any] = {"observed": [], "expected": [], "errors": []}
    chosen = page.chosen
    if len(chosen):
        explanation = snapshot.explain(batch_for(snapshot, page.span.batch))
        explanation.errors[paused] = explanation.expected[paused] = np.nan
        errors = explanation.errors[np.ix_(chosen, columns)]
        # Errors are compressed, so in a plain sum a short fault would lose to a slightly noisy feature.
        worst = np.sort(np.argsort(-np.nansum(errors**4, axis=0), kind="stable")[:top])
        columns, errors = columns[worst], errors[:, worst]
        cells = (chosen[peaks(errors, points or len(chosen))], columns)
        matrices = {name: getattr(explanation, name)[cells].tolist() for name in matrices}
        chosen = chosen[peaks(np.nansum(errors, axis=1), points or len(chosen))]
    names = [known[column] for column in columns[:top]]
    return ExplanationPage.model_construct(
        version=opened.summary.version, features=names, **matrices, **page.columns(chosen)
    )
