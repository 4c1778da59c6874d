"""The detector with no server: its pace on one core beside two peers, and the size of its state."""

import time

from threadpoolctl import threadpool_limits

import eigenstream
from benchmarks.healthy import simulate
from benchmarks.tables import print_table

FEATURES = 38


def detector_pace(size: float, warm_rows: int) -> None:
    from benchmarks import peers  # their libraries are optional

    with threadpool_limits(1):
        paces = {
            "River HalfSpaceTrees": peer_pace(peers.half_space_trees, round(30_000 * size), warm_rows),
            "Random Cut Forest": peer_pace(peers.random_cut_forest, round(10_000 * size), warm_rows),
            "Detector, batches of 1,000": own_pace(round(300_000 * size), 1000, warm_rows),
            "Detector, batches of 10": own_pace(round(50_000 * size), 10, warm_rows),
            "Detector, row by row": own_pace(round(10_000 * size), 1, warm_rows),
        }
    river = paces["River HalfSpaceTrees"]
    print_table(
        f"Scoring and learning at {FEATURES} features, on one core, by CPU time",
        ["Detector", "Rows/s", "µs a row", "Against River"],
        [[name, f"{pace:,.0f}", f"{1e6 / pace:.1f}", f"{pace / river:.1f}x"] for name, pace in paces.items()],
    )


def own_pace(rows: int, batch_rows: int, warm_rows: int) -> float:
    batch, detector = simulate("autocorrelated", warm_rows + rows, FEATURES), eigenstream.Detector()
    detector.process(batch[:warm_rows])
    started = time.process_time()
    for row in range(warm_rows, len(batch), batch_rows):
        detector.process(batch[row : row + batch_rows])
    return rows / (time.process_time() - started)


def peer_pace(scorer, rows: int, warm_rows: int) -> float:
    scores = scorer(simulate("autocorrelated", warm_rows + rows, FEATURES).values, warm_rows)
    for _ in range(warm_rows):
        next(scores)
    started = time.process_time()
    return len(list(scores)) / (time.process_time() - started)


def state_sizes(size: float, warm_rows: int) -> None:
    batch = simulate("daily cycle", warm_rows + round(50_000 * size), FEATURES)
    detector, table = eigenstream.Detector(), []
    for part in (batch[:warm_rows], batch[warm_rows:]):
        detector.process(part)
        sizes = len(detector.snapshot().to_bytes()), len(detector.checkpoint())
        table.append([f"{detector.rows_seen:,}", *(f"{each / 1000:.0f}" for each in sizes)])
    print_table(f"State at {FEATURES} features", ["Rows seen", "Snapshot, KB", "Checkpoint, KB"], table)
