"""Puts the routes together."""

import importlib
import pkgutil
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from eigenstream_service import routes
from eigenstream_service.middleware import Timing
from eigenstream_service.problems import PROBLEM_RESPONSES, Problem, add_problem_handlers
from eigenstream_service.service import Service

DESCRIPTION = """\
Push rows of readings; get back components, scores and explained incidents. Times in replies are Unix seconds.
Errors are RFC 9457 problem documents. After a 503, send the same request again with the same `Idempotency-Key`.
"""


def create_app(service: Service) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="Eigenstream",
        version=version("eigenstream"),
        description=DESCRIPTION,
        redoc_url=None,
        responses=PROBLEM_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = service
    app.add_middleware(Timing)
    add_problem_handlers(app)
    # Routes are tried in order, so the busiest come first.
    for name in sorted(
        (module.name for module in pkgutil.iter_modules(routes.__path__)), key="ingest".__ne__
    ):
        app.include_router(importlib.import_module(f"{routes.__name__}.{name}").router)
    _document_problems(app)
    return app


def _document_problems(app: FastAPI) -> None:
    """FastAPI collects only the models of JSON replies, and a problem has a media type of its own."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        return document

    app.openapi = openapi  # type: ignore[method-assign]
