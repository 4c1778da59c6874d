"""Runs a backtest at the terminal, and writes its files."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from urllib.parse import quote

import click
import pydantic
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from eigenstream.detection.settings import Settings
from eigenstream.detection.snapshot import Snapshot
from eigenstream.errors import InputError
from eigenstream.evaluation import report, summary
from eigenstream.evaluation.backtest import Backtest
from eigenstream.evaluation.score_file import ScoreFile

CONTROLS = {code: f"\\x{code:02x}" for code in [*range(0x20), *range(0x7F, 0xA0)]}


@dataclass(frozen=True)
class Outputs:
    scores: Path | None
    report: Path | None
    snapshot: Path | None

    def check(self, inputs: Sequence[Path], many_streams: bool) -> None:
        """Refuse now what would otherwise fail, or do harm, after a long run."""
        taken = {path.resolve() for path in inputs}
        for path in filter(None, astuple(self)):
            if path.resolve() in taken:
                raise InputError(f"{path} is named twice, and would be overwritten. Choose another name.")
            if not path.parent.is_dir():
                raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
            taken.add(path.resolve())
        if self.snapshot and self.snapshot.exists() and self.snapshot.is_dir() != many_streams:
            found, wanted = ("file", "folder") if many_streams else ("folder", "file")
            raise InputError(f"--save-snapshot: {self.snapshot} is a {found}. Name a {wanted}.")


def read_settings(text: str | None) -> Settings:
    try:
        inline = text is None or text.lstrip().startswith("{")
        return Settings.model_validate_json(
            text or "{}" if inline else Path(str(text)).read_text("utf-8-sig")
        )
    except pydantic.ValidationError as error:
        problems = [": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors()]
        raise InputError(f"--settings: {'; '.join(problems)}.") from error
    except (OSError, UnicodeError) as error:
        raise InputError(f"--settings takes a JSON object, or a file that holds one ({error}).") from error


def run_backtest(backtest: Backtest, outputs: Outputs, title: str) -> None:
    if backtest.judge_from >= (longest := max(backtest.recording.streams.values())):
        raise InputError(f"--judge-from leaves nothing to judge: the last row is {longest - 1}.")
    try:
        _score(backtest, outputs)
        if outputs.report:
            with _replacing(outputs.report) as path:
                path.write_text(report.render(backtest, title), "utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Could not write the results: {error}.") from error
    _say(summary.lines(backtest.outcomes.values()))


def _score(backtest: Backtest, outputs: Outputs) -> None:
    with contextlib.ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))  # as in a worker, so that the scores are the same
        bar = tqdm(total=backtest.recording.rows, unit=" rows", unit_scale=True, leave=False, disable=None)
        stack.enter_context(bar)
        scores = None
        if outputs.scores:
            path = stack.enter_context(_replacing(outputs.scores))
            scores = ScoreFile(stack.enter_context(path.open("w", encoding="utf-8", newline="")))
        for step in backtest.run():
            bar.update(len(step.part.batch))
            if scores:
                scores.write(step)
            if step.finished and outputs.snapshot:
                _save_snapshot(step.finished.snapshot(), step.part.stream, outputs.snapshot)


def _save_snapshot(snapshot: Snapshot | None, stream: str | None, target: Path) -> None:
    if snapshot is None and stream is None:
        raise InputError("Too few rows were learned to save a snapshot. Give more rows.")
    if snapshot is None:
        return _say([f"No snapshot of {stream}: too few rows were learned."], err=True)
    if stream is not None:
        target.mkdir(exist_ok=True)
        target /= f"{quote(stream, safe='')}.safetensors"
    with _replacing(target) as path:
        path.write_bytes(snapshot.to_bytes())
    return None


@contextlib.contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """A path to write to. A run that fails or is interrupted leaves the earlier file as it was."""
    if target.exists() and not target.is_file():  # such as /dev/null or a pipe, which must stay what it is
        yield target
        return
    target = target.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".eigenstream-") as folder:
        yield (draft := Path(folder, target.name))
        os.replace(draft, target)


def _say(lines: Iterable[str], err: bool = False) -> None:
    """Names come from the files, and a control character in one would be obeyed by the terminal."""
    for line in lines:
        click.echo(line.translate(CONTROLS), err=err)
