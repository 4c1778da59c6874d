"""Speed and cost of the models, in CPU time on one thread.

python -m benchmarks.models [pca] [wide] [costs] [parabola]
"""

import sys
import time
import tracemalloc
from statistics import geometric_mean, median

import numpy as np
from sklearn import clone, decomposition
from threadpoolctl import threadpool_limits

from eigenstream import Autoencoder, IncrementalPCA, tsne_map
from eigenstream.formats.state import encode_state
from eigenstream.models.registry import CLASS_NAMES, model_class
from tests.support.shapes import curved, decaying, feed, parabola

BATCHES = (1, 10, 100, 1000)


def cpu_seconds(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def learn_and_read(model, rows, batch):
    for thousand in np.split(rows, len(rows) // 1000):
        assert feed(model, thousand, batch).components_.size


def pca():
    """partial_fit, and a reading of 8 components every 1,000 rows. Best of three, after 5,000 rows."""
    print_header("Features", *(f"Batches of {batch:,}" for batch in BATCHES))
    ratios = []
    for width in (8, 38, 128, 512, 1000):
        warm_up, rows = np.split(decaying(7000, width), [5000])
        cells = []
        for batch in BATCHES:
            models = [feed(kind(8), warm_up, 1000) for kind in (IncrementalPCA, decomposition.IncrementalPCA)]
            ours, theirs = (
                min(cpu_seconds(learn_and_read, model, rows, batch) for _ in range(3)) for model in models
            )
            ratios.append(theirs / ours)
            cells.append(f"{len(rows) / ours:,.0f} ({theirs / ours:.1f}x)")
        print_row(f"{width:,}", *cells)
    print(
        f"\nRows a second, against scikit-learn: geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x"
    )


def wide():
    """Time, peak memory, and reconstruction error as a multiple of the least possible."""
    print_header("Rows x features", "Components", "Solver", "Seconds", "Peak MB", "Error / exact")
    for n_rows, width, size, batch in ((20_000, 784, 154, 200), (3000, 10_000, 20, 200)):
        rows = decaying(n_rows, width)
        centred = rows - rows.mean(axis=0)
        gram = centred @ centred.T if n_rows < width else centred.T @ centred
        least = np.linalg.eigvalsh(gram)[:-size].sum() / rows.size
        solvers = ("full", "randomized", "power")[width > 1024 :]
        models = {solver: IncrementalPCA(size, solver=solver) for solver in solvers}
        for name, model in (models | {"scikit-learn": decomposition.IncrementalPCA(size)}).items():
            tracemalloc.start()
            feed(clone(model), rows[: 5 * batch], batch).transform(rows[:1])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            seconds = cpu_seconds(
                lambda model, rows, batch: feed(model, rows, batch).components_, model, rows, batch
            )
            error = np.square(model.inverse_transform(model.transform(rows)) - rows).mean()
            print_row(
                f"{n_rows:,} x {width:,}",
                size,
                name,
                f"{seconds:.2f}",
                f"{peak / 1e6:.0f}",
                f"{error / least:.4f}",
            )


def costs():
    """Each model with its defaults and a code of 2, at 38 features, in blocks of 256, with a half-life."""
    print_header("Model", "Learn, us a row", "Encode, us a row", "Checkpoint, KB", "Snapshot, KB")
    warm_up, rows = np.split(curved(40_000, 38), 2)
    for name in CLASS_NAMES:
        model = feed(model_class(name)(1 if name == "cca" else 2, half_life=5000), warm_up, 256)
        times = cpu_seconds(feed, model, rows, 256), cpu_seconds(model.transform, rows)
        sizes = (len(encode_state("model", model.get_state(training))) for training in (True, False))
        print_row(
            f"`{name}`",
            *(f"{1e6 * seconds / len(rows):.2f}" for seconds in times),
            *(size // 1000 for size in sizes),
        )
    print(f"\nt-SNE of 1,000 rows: {cpu_seconds(tsne_map, rows):.1f} s")


def published():
    """Held-out error on the parabola, for a 2-12-1-12-2 tanh network after 5,000 passes."""
    known, midpoints = parabola()
    networks = [
        Autoencoder(1, hidden=(12,), batch_size=81, steps=0, fit_steps=5000, random_state=seed)
        for seed in range(5)
    ]
    errors = [network.fit(known).reconstruction_error(midpoints).mean() for network in networks]
    print(f"\nPCA {IncrementalPCA(1).fit(known).reconstruction_error(midpoints).mean():.7f}")
    print(f"Network: median {median(errors):.7f} of", *(f"{error:.7f}" for error in errors))


if __name__ == "__main__":
    parts = {"pca": pca, "wide": wide, "costs": costs, "parabola": published}
    with threadpool_limits(1):
        for part in sys.argv[1:] or parts:
            parts[part]()
