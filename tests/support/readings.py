"""Simulated sensors, and a way to run a detector over them."""

from dataclasses import dataclass

import numpy as np

from eigenstream.batch import Batch

START = 1_798_848_000.0  # a midnight


def sensors(rows, features=8, *, factors=2, noise=0.1, period=60.0, seed=0):
    """Correlated readings near 50, named s0, s1 and so on. The values may be changed in place."""
    loadings = np.random.default_rng([seed, features]).uniform(0.5, 1.5, (factors, features))
    loadings[1::2, ::2] *= -1
    draws = np.random.default_rng(seed).normal(size=(rows, factors + features))
    values = 50 + draws[:, :factors] @ loadings + noise * draws[:, factors:]
    stamps = None if period is None else START + period * np.arange(rows)
    return Batch(tuple(f"s{place}" for place in range(features)), values, stamps)


def with_column(batch, name, readings):
    return Batch((*batch.features, name), np.column_stack([batch.values, readings]), batch.timestamps)


@dataclass
class Outcome:
    score: np.ndarray
    reason: np.ndarray
    incidents: list  # the latest state of each

    @property
    def blamed(self):
        return [incident.causes[0].feature for incident in self.incidents]


def run(detector, batch, size=1000):
    return gather([detector.process(batch[row : row + size]) for row in range(0, len(batch), size)])


def gather(results):
    incidents = {incident.number: incident for result in results for incident in result.incidents}
    return Outcome(
        np.concatenate([result.scores.score for result in results]),
        np.concatenate([result.scores.reason for result in results]),
        [incidents[number] for number in sorted(incidents)],
    )
