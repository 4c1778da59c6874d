"""Replies that can also be had as flat records or as CSV, for Grafana and spreadsheets."""

import csv
import io
import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Query, Response
from pydantic import BaseModel

from eigenstream.formats.spreadsheet import as_text

Format = Annotated[
    Literal["json", "records", "csv"],
    Query(description="`records` is a JSON array of flat objects, and `csv` is the same table as CSV."),
]
Flat = tuple[Sequence[str], Iterable[Sequence[Any]]]


class Table(BaseModel):
    @abstractmethod
    def flat(self) -> Flat:
        """The names of the columns, and the rows."""


def table_responses(model: type[Table]) -> dict[str, Any]:
    """Arguments for the route of a table, which document all its formats."""
    csv_reply = {"content": {"text/csv": {"schema": {"type": "string"}}}}
    return {"response_model": model | list[dict[str, Any]], "responses": {200: csv_reply}}


def as_json(reply: BaseModel, status: int = 200) -> Response:
    """Spares a large reply the second validation that FastAPI would give it."""
    return Response(reply.model_dump_json(), status, media_type="application/json")


def render(table: Table, wanted: Format) -> Response:
    if wanted == "json":
        return as_json(table)
    names, rows = table.flat()
    names = _distinct(names)
    if wanted == "records":
        records = [dict(zip(names, row, strict=True)) for row in rows]
        return Response(msgspec.json.encode(records), media_type="application/json")
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for part in ([names], rows) for row in part)
    return Response(text.getvalue(), media_type="text/csv")


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return as_text(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def _distinct(names: Sequence[str]) -> list[str]:
    """A feature may be called `row`, as one of our own columns is."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "_"
        seen[name] = None
    return list(seen)
