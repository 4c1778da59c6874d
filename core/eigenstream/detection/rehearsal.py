"""Gets a process ready to score without pauses."""

import numpy as np

from eigenstream.detection.block import WARM_UP_ROWS
from eigenstream.detection.detector import Detector


def rehearse() -> None:
    """Import torch, and load every kernel. On a machine's first run this compiles them, which takes seconds."""
    rows = np.random.default_rng(0).normal(size=(3 * WARM_UP_ROWS, 2))
    rows[-WARM_UP_ROWS:] += 100
    stamps = 60.0 * np.arange(len(rows))
    stamps[-1] *= 2  # a gap
    Detector().process(rows, stamps)
