"""Sorts staged records by stream and time, and merges those of one moment into one row.

That joins tags into rows, joins files that hold different features, and drops what exports repeat.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import InputError, LimitError
from eigenstream.formats.checks import check_features
from eigenstream.formats.files.options import FileOptions
from eigenstream.formats.files.staging import RECORD, Staging
from eigenstream.formats.messages import show

_PAGE_CELLS = 500_000
_ANY_SPARSE_CELLS = 20_000_000
_LOAD_RECORDS = 500_000
_Page = dict[str, np.ndarray]

# A file that gives one time to different rows has a coarse clock, so its equal rows are no repeats either.
_COARSE_FILES = """
    CREATE TABLE coarse AS
    SELECT file, sum(sharing) AS sharing, max(sharing) AS most FROM (
        SELECT file, count(*) AS sharing FROM records
        GROUP BY file, stream, time, layout HAVING min(digest) != max(digest)
    ) GROUP BY file
"""
_SORT = """
    CREATE TABLE sorted AS
    SELECT stream, layout, file, line, start, position, nth,
        CASE WHEN $step > 0 THEN floor(time / $step) * $step ELSE time END AS moment
    FROM (
        SELECT *, 1 AS nth FROM records WHERE $step > 0 OR file NOT IN (SELECT file FROM coarse)
        UNION ALL
        SELECT *, row_number() OVER (PARTITION BY file, stream, time, layout ORDER BY position) AS nth
        FROM records WHERE $step = 0 AND file IN (SELECT file FROM coarse)
    ) ORDER BY stream, moment, nth, time, position
"""
_STREAMS = """
    SELECT stream, count(*), approx_count_distinct(moment), list(DISTINCT layout)
    FROM sorted GROUP BY stream ORDER BY stream
"""


class Merger:
    def __init__(self, database: Any, staging: Staging, options: FileOptions) -> None:
        self._database, self._staging, self._options = database, staging, options
        self._layouts = list(staging.layouts)
        self.repeats = self.overruled = 0
        self.reordered = False
        self._load()
        database.execute(_COARSE_FILES)
        shared = database.execute("SELECT coalesce(sum(sharing), 0), coalesce(max(most), 1) FROM coarse")
        self.sharing_a_time, self.most_at_a_time = map(int, shared.fetchone())
        database.execute(_SORT, {"step": float(options.step or 0)})
        database.execute("DROP TABLE records")

    def streams(self, features: list[str]) -> Iterator[tuple[str | None, list[str], Iterator[Floats]]]:
        """Each stream's name, its share of the features, and pages of its rows with the time in column 0."""
        names, start = list(self._staging.streams), 0
        order = {feature: at for at, feature in enumerate(features)}
        for stream, count, moments, layouts in self._database.execute(_STREAMS).fetchall():
            present = {feature for layout in layouts for feature in self._layouts[layout]}
            own = sorted(present & order.keys(), key=order.__getitem__)
            widest = max(len(self._layouts[layout]) for layout in layouts)
            _check_shape(own, moments, count * widest)
            yield names[stream], own, self._rows(start, start + count, sorted(layouts), own)
            start += count

    def _load(self) -> None:
        for start in range(0, self._staging.record_count, _LOAD_RECORDS):
            records = self._staging.records(start, _LOAD_RECORDS)
            self._database.register("page", {name: records[name].copy() for name in RECORD.names or ()})
            self._database.execute(
                "INSERT INTO records FROM page" if start else "CREATE TABLE records AS FROM page"
            )
            self._database.unregister("page")

    def _rows(self, start: int, stop: int, layouts: list[int], features: list[str]) -> Iterator[Floats]:
        column_of = {feature: at for at, feature in enumerate(features)}
        columns = np.array(
            [column_of.get(name, -1) for layout in layouts for name in self._layouts[layout]], int
        )
        widths = np.array([len(self._layouts[layout]) for layout in layouts])
        kinds: dict[frozenset[str], int] = {}  # layouts that differ only in their order are of one kind
        kind = np.array([kinds.setdefault(frozenset(self._layouts[each]), len(kinds)) for each in layouts])
        for page, rows in self._pages(start, stop, _PAGE_CELLS // max(len(features), 10)):
            own = np.searchsorted(layouts, page["layout"])
            record, within = _spread(widths[own])
            column = columns[(widths.cumsum() - widths)[own][record] + within]
            values = self._staging.values(page["start"][record] + within)
            kept = (column >= 0) & ~np.isnan(values)
            self.reordered |= bool((np.diff(page["position"]) < 0).any())
            self.repeats += (
                len(rows) - 1 - int(np.count_nonzero(np.diff(np.sort(rows * len(kinds) + kind[own]))))
            )
            yield self._merge(page, rows, record[kept], column[kept], values[kept], features)

    def _pages(self, start: int, stop: int, size: int) -> Iterator[tuple[_Page, np.ndarray]]:
        """Records that make up whole rows, and the row of each."""
        while start < stop:
            end = min(start + size, stop)
            query = "FROM sorted WHERE rowid >= ? AND rowid < ? ORDER BY rowid"
            page = self._database.execute(query, [start, end]).fetchnumpy()
            rows = np.r_[0, np.cumsum((np.diff(page["moment"]) != 0) | (np.diff(page["nth"]) != 0))]
            whole = len(rows) if end == stop else int(rows.searchsorted(rows[-1]))
            if whole:
                yield {name: array[:whole] for name, array in page.items()}, rows[:whole]
            else:
                size *= 2
            start += whole

    def _merge(
        self,
        page: _Page,
        rows: np.ndarray,
        record: np.ndarray,
        column: np.ndarray,
        values: Floats,
        features: list[str],
    ) -> Floats:
        merged = np.full((rows[-1] + 1, 1 + len(features)), np.nan)
        merged[rows, 0] = page["moment"]
        cells = rows[record] * merged.shape[1] + 1 + column
        merged.reshape(-1)[cells] = values  # where several go to one cell, the last stays
        overruled = np.flatnonzero(merged.reshape(-1)[cells] != values)
        if len(overruled) and not self._options.step:
            self.overruled += len(overruled)
            if not self._options.prefer_last:
                both = [overruled[0], np.flatnonzero(cells == cells[overruled[0]])[-1]]
                raise self._conflict(page, record[both], features[column[both[0]]], values[both])
        return merged

    def _conflict(self, page: _Page, records: np.ndarray, feature: str, values: Floats) -> InputError:
        one, other = (self._staging.place(page["file"][at], page["line"][at]) for at in records.tolist())
        return InputError(
            f"{show(feature)} has two readings for one time: {values[0]:.15g} ({one}) and {values[1]:.15g} "
            f"({other}). If the files are from different devices, read them apart. If a later export "
            "corrects an earlier one, name it last and pass --prefer-last."
        )


def _check_shape(features: list[str], rows: int, readings: int) -> None:
    """Refuse, before the rows are made, what no stream could take or would be nearly all gaps."""
    if features:
        check_features(features)
    if rows * len(features) > max(_ANY_SPARSE_CELLS, 100 * readings):
        raise LimitError(
            f"The {len(features):,} features are logged at different moments, so that over 99% of all cells "
            "would be empty. Gather them into rows with --step, such as --step 1m."
        )


def _spread(widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every cell of records of these widths: its record, and its place in that record."""
    record = np.repeat(np.arange(len(widths)), widths)
    return record, np.arange(len(record)) - (widths.cumsum() - widths)[record]
