"""Incidents, and operators' verdicts on them."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response

from eigenstream.limits import MAX_STREAM_NAME
from eigenstream_service.access import ADMIN, READ
from eigenstream_service.names import LabelFilter
from eigenstream_service.orders import give_order
from eigenstream_service.route_kinds import DocumentRoute
from eigenstream_service.schemas.incidents import Evidence, Incident, IncidentPage, VerdictRequest
from eigenstream_service.service import ServiceParam
from eigenstream_service.tables import Format, render, table_responses
from eigenstream_store import evidence
from eigenstream_store.entries import NewEntry
from eigenstream_store.records import IncidentKind, IncidentState, VerdictOrder

router = APIRouter(prefix="/v1/incidents", tags=["Incidents"], route_class=DocumentRoute)


@router.get("", dependencies=[READ], **table_responses(IncidentPage))
async def list_incidents(
    service: ServiceParam,
    labels: LabelFilter,
    stream: Annotated[str, Query(max_length=MAX_STREAM_NAME)] = "",
    state: IncidentState | None = None,
    kind: IncidentKind | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str, Query(max_length=64)] = "",
    format: Format = "json",
) -> Response:
    """The newest first. With `kind` or `label`, a page may be short and still have a `next`."""
    records, following = await service.store.incidents.page(
        limit, before=cursor or None, stream=stream or None, state=state, kind=kind, labels=labels
    )
    return render(IncidentPage(incidents=[*map(Incident.of, records)], next=following), format)


@router.get("/{id}", dependencies=[READ])
async def get_incident(service: ServiceParam, id: str) -> Incident:
    return Incident.of(await service.store.incidents.get(id))


@router.get("/{id}/evidence", dependencies=[READ])
async def get_evidence(service: ServiceParam, id: str) -> Evidence:
    """Observed against expected around the incident's start. It is kept as long as the incident; silence has none."""
    await service.store.incidents.get(id)
    if (data := await service.store.incidents.evidence(id)) is None:
        return Evidence(features=[], row=[], timestamp=[], score=[], observed=[], expected=[])
    kept = evidence.Evidence.from_bytes(data)
    return Evidence(
        features=kept.features,
        row=list(range(kept.first_row, kept.first_row + len(kept.timestamps))),
        timestamp=kept.timestamps.tolist(),
        score=kept.score.tolist(),
        observed=kept.observed.tolist(),
        expected=kept.expected.tolist(),
    )


@router.post(
    "/{id}/verdict",
    dependencies=[ADMIN],
    responses={202: {"model": Incident, "description": "Stored, and still queued behind earlier rows."}},
)
async def give_verdict(
    service: ServiceParam, response: Response, id: str, request: VerdictRequest
) -> Incident:
    """`normal` resolves the incident and learns the new state. `fault` keeps it open until the readings return.

    On an incident that has already ended, the verdict is only noted.
    """
    record = await service.store.incidents.get(id)
    if record.state == "open":
        order = NewEntry("verdict", msgspec.json.encode(VerdictOrder(id, record.number, request.verdict)))
        if await give_order(service, record.stream, order, record.generation) is None:
            response.status_code = 202
        record = await service.store.incidents.get(id)
    if record.state == "resolved" and record.verdict != request.verdict:
        record.verdict = request.verdict
        await service.store.incidents.replace_resolved(record)
    return Incident.of(record)
