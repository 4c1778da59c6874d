"""Alert quality on a folder of labelled series. The method is in docs/quality.md."""

import json
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

import eigenstream
from benchmarks import healthy
from benchmarks.judging import Measures, judge, mean, stream
from benchmarks.series import PERIODS_SECONDS, load_sets
from benchmarks.tables import print_table

CACHE = Path.home() / ".cache" / "eigenstream" / "peers"


def judge_peers(data, cache: Path) -> dict[str, dict[str, Measures]]:
    from benchmarks.peers import PEERS, judge_peer  # their libraries are optional

    results = {}
    for name in PEERS:
        rule, results[name] = judge_peer(name, data, cache)
        print_details(f"{name} ({rule})", results[name])
    return results


def print_headline(results: dict[str, dict[str, Measures]]) -> None:
    """`results` holds measures by detector and then by data set."""
    rows = [
        [
            name,
            *(f"{each.auc_pr:.2f} / {each.alerts.f1:.2f}" for each in sets.values()),
            f"{mean(each.auc_pr for each in sets.values()):.3f} / "
            f"{mean(each.alerts.f1 for each in sets.values()):.3f}",
        ]
        for name, sets in results.items()
    ]
    print_table("AUC-PR / alert F1", ["Detector", *next(iter(results.values())), "Mean"], rows)


def print_details(name: str, sets: dict[str, Measures]) -> None:
    columns = {
        "AUC-PR": lambda m: f"{m.auc_pr:.3f}",
        "Alert F1": lambda m: f"{m.alerts.f1:.3f}",
        "Events found": lambda m: f"{m.alerts.events_found} of {m.alerts.events}",
        "Useful incidents": lambda m: f"{m.alerts.useful_incidents} of {m.alerts.incidents}",
        "Normal rows in incidents": lambda m: (
            f"{m.alerts.normal_rows_in_incidents / max(m.alerts.normal_rows, 1):.1%}"
        ),
        "Median delay, rows": lambda m: f"{m.alerts.median_delay:g}",
        "Cause hit rate": lambda m: (
            f"{mean(m.cause_hits):.3f} ({len(m.cause_hits)} of {m.events_with_causes} events)"
            if m.cause_hits
            else ""
        ),
        "Row F1 / FAR / MAR": lambda m: (
            f"{m.rows.f1:.2f} / {m.rows.false_alarm_rate:.1%} / {m.rows.missed_alarm_rate:.1%}"
        ),
        "CPU µs a row": lambda m: f"{m.microseconds_a_row:.1f}".replace("nan", ""),
    }
    rows = [[label, *(cell(each) for cell in columns.values())] for label, each in sets.items()]
    print_table(name, ["Set", *columns], rows)


def print_healthy(variants: dict[str, dict], rows: int) -> None:
    batches = [healthy.simulate(kind, rows) for kind in healthy.KINDS]
    table = [
        [name, *(len(stream(eigenstream.Detector(**settings), batch).incidents) for batch in batches)]
        for name, settings in variants.items()
    ]
    print_table(f"Incidents on {rows:,} healthy rows", ["Detector", *healthy.KINDS], table)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--sets", default="", help="Only these data sets, such as smd,skab.")
@click.option("--settings", multiple=True, default=["{}"], help="As JSON. Repeat it to compare; {} is none.")
@click.option("--period", multiple=True, type=(str, float), help="A further set, and seconds between rows.")
@click.option("--healthy-rows", default=100_000, help="Rows in each healthy simulation; 0 leaves them out.")
@click.option("--each", is_flag=True, help="Also print the measures of every series.")
@click.option("--peers", is_flag=True, help="Also run the other detectors (the `bench` extra has them).")
@click.option("--cache", type=Path, default=CACHE, help="Where the peers' scores are kept between runs.")
def main(folder, sets, settings, period, healthy_rows, each, peers, cache):
    data = load_sets(folder, sets.split(",") if sets else (), PERIODS_SECONDS | dict(period))
    variants = {f"Eigenstream {text}".removesuffix(" {}"): json.loads(text) for text in settings}
    results = {}
    with threadpool_limits(1):
        for name, chosen in variants.items():
            results[name], singly = {}, {}
            for label, data_set in data.items():
                runs = [stream(eigenstream.Detector(**chosen), series.batch) for series in data_set]
                results[name][label] = judge(data_set, runs)
                if each:
                    singly |= {s.name: judge([s], [run]) for s, run in zip(data_set, runs, strict=True)}
            print_details(name, singly | results[name])
        print_headline(results | (judge_peers(data, cache) if peers else {}))
        if healthy_rows:
            print_healthy(variants, healthy_rows)


if __name__ == "__main__":
    main()
