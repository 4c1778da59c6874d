"""Run with `python -m benchmarks.faults`. Needs Linux. Exits with 1 if anything differs."""

import statistics
import tempfile
from pathlib import Path

import click

from benchmarks.faults.suite import run_suite, schedule
from benchmarks.tables import print_table


@click.command()
@click.option("--faults", default=55, show_default=True)
@click.option("--rows", default=1_500_000, show_default=True)
@click.option("--streams", default=12, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder to leave the data and logs in.")
def main(faults: int, rows: int, streams: int, seed: int, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_suite(keep or Path(folder), schedule(faults, seed), rows, streams, seed, click.echo)
    audit, takeovers = outcome.audit, outcome.takeovers
    print_table("Faults", ["Kind", "Times"], sorted(outcome.faults.items()))
    print_table("Requests that were repeated", ["Cause", "Times"], outcome.retries.most_common())
    figures = {
        "Rows accepted": f"{outcome.rows_accepted:,}",
        "Rows of streams that were not deleted": f"{audit.rows:,}",
        "Scores compared": f"{audit.scores_compared:,}",
        "Incidents compared": f"{audit.incidents:,}",
        "Another worker has the leases": _spread([each.leases_s for each in takeovers]),
        "It has replayed and caught up": _spread([each.backlog_s for each in takeovers]),
        "Differences": len(audit.differences),
    }
    print_table("Outcome", ["Figure", "Value"], list(figures.items()))
    if audit.differences:
        raise click.ClickException("\n".join(audit.differences))


def _spread(seconds: list[float]) -> str:
    return (
        f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s" if seconds else "not tried"
    )


if __name__ == "__main__":
    main()
