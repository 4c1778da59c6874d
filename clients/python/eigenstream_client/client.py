"""The HTTP API, as methods."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from eigenstream_client import replies
from eigenstream_client.connection import Connection
from eigenstream_client.encoding import JSON, Table, to_json
from eigenstream_client.events import follow_events
from eigenstream_client.transport import check_name, segment

if TYPE_CHECKING:
    from typing import Unpack

Labels = Mapping[str, str]
Time = float | str | datetime


class RowRange(TypedDict, total=False):
    """Which rows a query of history is for. A negative `from_row` counts from the end."""

    from_row: int | None
    to_row: int | None
    limit: int
    start: Time | None
    end: Time | None
    points: int | None  # thin the whole range to this many rows, keeping the peaks
    wait: float  # seconds, for `from_row` to come


class Client(Connection):
    """A connection to the service, which threads may share.

        with Client("http://127.0.0.1:8000") as client:
            client.push("pump", {"flow": 3.2, "pressure": 1.7})

    While the service is away or busy, a call is repeated for up to `retry_for` seconds.
    """

    def push(
        self,
        stream: str,
        rows: Any,
        *,
        features: Sequence[str] | None = None,
        timestamps: Any = None,
        wait: bool = False,
        history: bool = False,
        idempotency_key: str | None = None,
    ) -> replies.Receipt:
        """Store a dict of readings, a list of them, an array or a DataFrame. No retry stores a row twice.

        `features` names the columns of an array. With `wait`, the receipt has the rows' scores. A table past the
        limits on a batch goes as several, and if one of those is refused the earlier ones stay. Incidents in
        `history` page nobody; rows with old timestamps do not need it.
        """
        key, path = idempotency_key or uuid.uuid4().hex, _path(stream, "/rows")
        receipts: list[replies.Receipt] = []
        for body, media_type in Table.of(rows, features, timestamps).bodies():
            part = f"/{len(receipts)}" if receipts else ""
            response = self._store(
                path, body, media_type, key, part, wait=wait or None, history=history or None
            )
            receipts.append(self._transport.decode(response.content, replies.Receipt))
            if response.status_code == 200:
                receipts[-1].scores = self._transport.decode(response.content, replies.Scores)
        return _joined(receipts)

    def push_many(
        self, batches: Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> list[replies.BatchResult]:
        """Store rows for many streams in one request. A refused batch raises nothing: see its `problem`."""
        documents = [
            {"stream": check_name(name), **Table.of(rows).document()} for name, rows in batches.items()
        ]
        body = to_json({"batches": documents})
        response = self._store("/v1/rows", body, JSON, idempotency_key or uuid.uuid4().hex)
        return self._transport.decode(response.content, replies.BatchResults).results

    def push_samples(
        self, stream: str, series: Sequence[str], timestamps: Sequence[float], values: Sequence[float | None]
    ) -> None:
        """Store single readings, which the service joins into rows by their times. A repeat counts once."""
        samples = {"stream": check_name(stream), "series": series, "timestamps": timestamps, "values": values}
        body = to_json({"streams": [samples]})
        self._transport.request("POST", "/v1/samples", content=body, headers={"Content-Type": JSON})

    def streams(
        self, *, state: str | None = None, labels: Labels | None = None, search: str | None = None
    ) -> Iterator[replies.Stream]:
        """All that match, by name. Pages are fetched as they are needed."""
        return self._pages("streams", replies.Stream, state=state, label=_pairs(labels), search=search)

    def stream(self, stream: str) -> replies.Stream:
        return self._get(replies.Stream, _path(stream))

    def configure(self, stream: str, **settings: Any) -> replies.Stream:
        """Change the given settings, such as `n_components=3` or `labels={...}`. Creates the stream if need be."""
        return self._send(replies.Stream, "PUT", _path(stream), (to_json(settings), JSON))

    def delete(self, stream: str) -> None:
        self._transport.request("DELETE", _path(stream), repeatable=False)

    def reset(self, stream: str) -> replies.Stream:
        """Forget the model and warm up again. History and settings stay."""
        return self._order(_path(stream, "/reset"))

    def scores(self, stream: str, **rows: "Unpack[RowRange]") -> replies.ScorePage:
        return self._get(replies.ScorePage, _path(stream, "/scores"), **rows)

    def rows(self, stream: str, **rows: "Unpack[RowRange]") -> replies.RowPage:
        return self._get(replies.RowPage, _path(stream, "/rows"), **rows)

    def codes(
        self, stream: str, *, model: str = "pca", version: int | None = None, **rows: "Unpack[RowRange]"
    ) -> replies.CodePage:
        return self._get(replies.CodePage, _path(stream, "/codes"), model=model, version=version, **rows)

    def follow_codes(
        self, stream: str, *, model: str = "pca", version: int | None = None, from_row: int | None = None
    ) -> Iterator[replies.CodePage]:
        """Every row's codes as they come, without end, all on one snapshot. `pin` keeps that from expiring."""
        while True:
            page = self.codes(stream, model=model, version=version, from_row=from_row, wait=10)
            version, from_row = page.version, page.next_row
            if page.row:
                yield page

    def explanation(
        self,
        stream: str,
        *,
        features: Sequence[str] | None = None,
        top: int | None = None,
        version: int | None = None,
        **rows: "Unpack[RowRange]",
    ) -> replies.ExplanationPage:
        """Each reading beside what a snapshot expects of it."""
        path = _path(stream, "/explanation")
        return self._get(replies.ExplanationPage, path, feature=features, top=top, version=version, **rows)

    def map(
        self, stream: str, *, model: str = "tsne", limit: int = 1000, version: int | None = None
    ) -> replies.MapPage:
        """The latest rows, laid out in a plane."""
        return self._get(replies.MapPage, _path(stream, "/map"), model=model, limit=limit, version=version)

    def components(self, stream: str, *, version: int | None = None) -> replies.Components:
        return self._get(replies.Components, _path(stream, "/components"), version=version)

    def transform(
        self, stream: str, rows: Any, *, model: str = "pca", version: int | None = None
    ) -> replies.Codes:
        """An array's columns are taken in the order of the snapshot's features."""
        path, body = _path(stream, "/transform"), Table.of(rows).body()
        return self._send(replies.Codes, "POST", path, body, model=model, version=version)

    def inverse_transform(
        self, stream: str, codes: Any, *, model: str = "pca", version: int | None = None
    ) -> replies.Reconstruction:
        path, body = _path(stream, "/inverse-transform"), (to_json({"codes": codes}), JSON)
        return self._send(replies.Reconstruction, "POST", path, body, model=model, version=version)

    def score(self, stream: str, rows: Any, *, version: int | None = None) -> replies.TrialScores:
        """Score rows without storing or learning them."""
        path, body = _path(stream, "/score"), Table.of(rows).body()
        return self._send(replies.TrialScores, "POST", path, body, version=version)

    def snapshots(self, stream: str) -> list[replies.SnapshotSummary]:
        return self._get(replies.Snapshots, _path(stream, "/snapshots")).snapshots

    def download_snapshot(self, stream: str, version: int) -> bytes:
        """The file, which `eigenstream.load` opens."""
        return self._transport.request("GET", _path(stream, f"/snapshots/{version:d}")).content

    def upload_snapshot(self, stream: str, file: bytes) -> replies.Stream:
        """Replace the stream's model, or start a new stream warm."""
        headers = {"Content-Type": "application/octet-stream"}
        return self._order(_path(stream, "/snapshots"), content=file, headers=headers)

    def restore_snapshot(self, stream: str, version: int) -> replies.Stream:
        return self._order(_path(stream, f"/snapshots/{version:d}/restore"))

    def pin(self, stream: str, version: int, pinned: bool = True) -> None:
        """Keep a snapshot whatever its age."""
        self._transport.request("PUT" if pinned else "DELETE", _path(stream, f"/snapshots/{version:d}/pin"))

    def incidents(
        self,
        stream: str | None = None,
        *,
        state: str | None = None,
        kind: str | None = None,
        labels: Labels | None = None,
    ) -> Iterator[replies.Incident]:
        """All that match, the newest first. Pages are fetched as they are needed."""
        return self._pages(
            "incidents", replies.Incident, stream=stream, state=state, kind=kind, label=_pairs(labels)
        )

    def incident(self, id: str) -> replies.Incident:
        return self._get(replies.Incident, f"/v1/incidents/{segment(id)}")

    def evidence(self, id: str) -> replies.Evidence:
        return self._get(replies.Evidence, f"/v1/incidents/{segment(id)}/evidence")

    def give_verdict(self, id: str, verdict: Literal["normal", "fault"]) -> replies.Incident:
        body = to_json({"verdict": verdict}), JSON
        return self._send(replies.Incident, "POST", f"/v1/incidents/{segment(id)}/verdict", body)

    def events(
        self, stream: str | None = None, *, labels: Labels | None = None, cursor: str | None = None
    ) -> Iterator[replies.Event]:
        """Changes of incidents from this call on, without end. After a broken connection, none is missed."""
        return follow_events(self._transport, {"stream": stream, "label": _pairs(labels)}, cursor)

    def rules(self) -> list[replies.Rule]:
        return self._get(replies.Rules, "/v1/rules").rules

    def put_rule(
        self, name: str, settings: Mapping[str, Any], *, pattern: str = "*", labels: Labels | None = None
    ) -> int:
        """Give settings to the streams that match, now and in future. Returns how many were changed."""
        body = to_json({"pattern": pattern, "labels": labels or {}, "settings": settings}), JSON
        return self._send(replies.RuleApplied, "PUT", f"/v1/rules/{segment(name)}", body).streams_changed

    def delete_rule(self, name: str) -> None:
        self._transport.request("DELETE", f"/v1/rules/{segment(name)}", repeatable=False)

    def groups(self) -> list[replies.Group]:
        return self._get(replies.Groups, "/v1/groups").groups

    def group(self, name: str) -> replies.Group:
        return self._get(replies.Group, f"/v1/groups/{segment(name)}")

    def put_group(self, name: str, labels: Labels, **definition: Any) -> replies.Group:
        """Pool the streams that have these labels. `features` and `half_life_s` are optional."""
        body = to_json({"labels": labels, **definition}), JSON
        return self._send(replies.Group, "PUT", f"/v1/groups/{segment(name)}", body)

    def delete_group(self, name: str) -> None:
        self._transport.request("DELETE", f"/v1/groups/{segment(name)}", repeatable=False)

    def group_components(self, name: str) -> replies.GroupComponents:
        return self._get(replies.GroupComponents, f"/v1/groups/{segment(name)}/components")

    def group_members(self, name: str, *, labels: Labels | None = None) -> replies.GroupMembers:
        """Each member's place in the group's common space, the most unlike its peers first."""
        return self._get(replies.GroupMembers, f"/v1/groups/{segment(name)}/members", label=_pairs(labels))


def _path(stream: str, rest: str = "") -> str:
    return f"/v1/streams/{segment(stream)}{rest}"


def _pairs(labels: Labels | None) -> list[str]:
    return [f"{name}={value}" for name, value in (labels or {}).items()]


def _joined(receipts: list[replies.Receipt]) -> replies.Receipt:
    first, *others = receipts
    for receipt in others:
        first.accepted += receipt.accepted
        if first.scores is None or receipt.scores is None:
            first.scores = None
            continue
        for column in replies.Scores.__struct_fields__:
            getattr(first.scores, column).extend(getattr(receipt.scores, column))
    return first
