"""Labelled series: one folder for each data set, one `.npz` file for each series (see docs/quality.md)."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eigenstream.batch import Batch
from eigenstream.evaluation.measures import Flags

PERIODS_SECONDS = {"smd": 60, "asd": 300, "jumpstarter": 300, "skab": 1, "tep": 180, "gecco": 60}
START = 1_577_836_800.0  # made-up timestamps begin at 2020-01-01T00:00:00Z


@dataclass(frozen=True)
class Series:
    """A detector is given `batch` and nothing else."""

    name: str
    batch: Batch
    labels: Flags
    n_train: int  # the first row that is judged
    causes: Sequence[tuple[int, int, list[int]]]  # first row, row after the last, feature indices


def load_sets(folder: Path, names: Sequence[str] = (), periods=PERIODS_SECONDS) -> dict[str, list[Series]]:
    """The named sets, or all that the folder holds."""
    found = {path.parent.name for path in folder.glob("*/*.npz")}
    if not found or not found.issuperset(names):
        held = ", ".join(sorted(found)) or "no SET/SERIES.npz files"
        raise SystemExit(f"{folder} holds {held}. Name a folder of data sets, and only sets that it holds.")
    names = names or [name for name in periods if name in found] + sorted(found - set(periods))
    return {
        name: [load_series(path, periods.get(name)) for path in sorted((folder / name).glob("*.npz"))]
        for name in names
    }


def load_series(path: Path, period_seconds: float | None) -> Series:
    with np.load(path) as file:
        values = file["X"].astype(np.float64)
        made_up = START + period_seconds * np.arange(len(values)) if period_seconds else None
        timestamps = file["t"].astype(np.float64) if "t" in file else made_up
        return Series(
            name=f"{path.parent.name}/{path.stem}",
            batch=Batch(tuple(map(str, file["names"])), values, timestamps),
            labels=file["y"].astype(bool),
            n_train=int(file["n_train"]),
            causes=json.loads(str(file["causes"])) if "causes" in file else [],
        )
