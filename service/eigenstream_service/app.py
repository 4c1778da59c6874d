"""Puts the routes together."""

import importlib
import pkgutil
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline

from eigenstream_service import routes
from eigenstream_service.middleware import Front
from eigenstream_service.problems import FORESEEN, PROBLEM_RESPONSES, Problem, problem_response
from eigenstream_service.route_kinds import BusyRoute
from eigenstream_service.service import Service

DESCRIPTION = """\
Push rows of readings; get back components, scores and explained incidents. Times in replies are Unix seconds.
Errors are RFC 9457 problem documents. After a 503, send the same request again with the same `Idempotency-Key`.
"""


def create_app(service: Service) -> Front:
    app: FastAPI = FastAPIOffline(
        title="Eigenstream",
        version=version("eigenstream"),
        description=DESCRIPTION,
        redoc_url=None,
        responses=PROBLEM_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers=dict.fromkeys([*FORESEEN, Exception], problem_response),
    )
    names = [module.name for module in pkgutil.iter_modules(routes.__path__)]
    routers = [importlib.import_module(f"{routes.__name__}.{name}").router for name in names]
    for router in routers:
        app.include_router(router)
    served = [route for router in routers for route in router.routes]
    app.add_exception_handler(405, partial(_wrong_method, served))
    _document_problems(app)
    return Front(app, service, [route for route in served if type(route) is BusyRoute])


async def _wrong_method(served: Sequence[APIRoute], request: Request, error: Exception) -> Response:
    """Starlette would allow only the methods of the path's first route."""
    response = await problem_response(request, error)
    fitting = [route for route in served if route.path_regex.match(request.scope["path"])]
    if methods := {method for route in fitting for method in route.methods or ()}:
        response.headers["Allow"] = ", ".join(sorted(methods))
    return response


def _document_problems(app: FastAPI) -> None:
    """FastAPI collects only the models of JSON replies, and a problem has a media type of its own."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        return document

    app.openapi = openapi  # type: ignore[method-assign]
