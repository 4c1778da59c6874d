"""Probes and metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from eigenstream_service.access import READ
from eigenstream_service.metrics import expose
from eigenstream_service.service import ServiceParam

router = APIRouter(tags=["Operations"])


@router.get("/healthz")
async def check_alive() -> dict[str, str]:
    """200 while this process runs."""
    return {"status": "ok"}


@router.get("/readyz")
async def check_ready(service: ServiceParam) -> dict[str, str]:
    """200 while Redis answers, so that rows can be taken."""
    await service.store.ping()
    return {"status": "ok"}


@router.get("/metrics", dependencies=[READ], response_class=PlainTextResponse)
async def get_metrics(service: ServiceParam) -> Response:
    """The whole service's, whichever process is asked."""
    return Response(await expose(service), media_type=CONTENT_TYPE_PLAIN_0_0_4)
