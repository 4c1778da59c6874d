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
Rows = Iterable[Sequence[Any]]
Flat = tuple[Sequence[str], Rows]


class Table(BaseModel):
    @abstractmethod
    def flat(self) -> Flat:
        """The names of the columns, and the rows."""

    def csv_lines(self, rows: Rows) -> bytes:
        return _csv_lines(rows)


class Figures(Table):
    """A long table whose cells hold no user's text: only numbers, flags and plain words of our own."""

    def csv_lines(self, rows: Rows) -> bytes:
        """By way of JSON, whose encoder writes a number ten times as fast as `csv` does."""
        lines = msgspec.json.Encoder().encode_lines(rows).translate(None, b'[]"')
        for word, cell in ((b"null", b""), (b"true", b"True"), (b"false", b"False"), (b"\n", b"\r\n")):
            lines = lines.replace(word, cell)
        return lines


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
    return Response(_csv_lines([names]) + table.csv_lines(rows), media_type="text/csv")


def _csv_lines(rows: Rows) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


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
