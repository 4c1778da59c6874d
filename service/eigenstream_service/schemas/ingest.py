"""Batches, and what a sender hears back.

The request models only document the bodies: `eigenstream.formats` decodes them, several times faster.
"""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from eigenstream.formats.body import CSV_TYPES, NDJSON_TYPES, NPY_TYPE
from eigenstream_service.problems import Problem
from eigenstream_service.schemas.history import ScoreColumns

Timestamp = float | str | None
Reading = float | bool | None


class Readings(BaseModel):
    """One row: a number, or null for a missing reading, under each feature's name."""

    model_config = ConfigDict(extra="allow", json_schema_extra={"examples": [{"cpu": 0.31, "ram": 0.62}]})
    __pydantic_extra__: dict[str, Reading]

    timestamp: Timestamp = Field(None, description="ISO 8601, or Unix time in s, ms, us or ns.")


class ReadingTable(BaseModel):
    features: list[str] | None = Field(None, description="Needed when the rows are arrays.")
    rows: list[list[Reading]] | list[Readings]
    timestamps: list[Timestamp] | None = None


class StreamBatch(ReadingTable):
    stream: str


class ManyBatches(BaseModel):
    batches: list[StreamBatch]


class Accepted(BaseModel):
    accepted: int
    first_row: int = Field(description="Rows are numbered from 0 in the order accepted.")


class AcceptedAndScored(ScoreColumns, Accepted):
    pass


class BatchResult(BaseModel):
    stream: str
    status: int = Field(description="What this batch would have got on its own.")
    accepted: int = 0
    first_row: int | None = None
    problem: Problem | None = None


class ManyResults(BaseModel):
    accepted: int = Field(description="Rows, in all.")
    results: list[BatchResult] = Field(description="One for each batch, in order.")


class ManyProblem(Problem):
    results: list[BatchResult]


def request_body(schema: Any, *other_types: str) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body."""
    content = {kind: {"schema": {"type": "string"}} for kind in other_types}
    if schema is not None:
        document = TypeAdapter(schema).json_schema()
        content = {"application/json": {"schema": _inline(document, document.pop("$defs", {}))}, **content}
    return {"requestBody": {"required": True, "content": content}}


def _inline(node: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(node, dict):
        node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        return {key: _inline(value, definitions) for key, value in node.items()}
    return [_inline(each, definitions) for each in node] if isinstance(node, list) else node


BATCH_BODY = request_body(Readings | list[Readings] | ReadingTable, NDJSON_TYPES[0], CSV_TYPES[0], NPY_TYPE)
