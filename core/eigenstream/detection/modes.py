"""Operating modes: steady states that differ from the usual one by an offset, and count as normal."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.exact import tiled
from eigenstream.detection.part import Part
from eigenstream.detection.subspace import Subspace

MOST_MODES = 8
VISITS_TO_ACCEPT = 3
_SAME_MODE = 0.25  # two offsets are one mode if they are nearer than this share of their length


class Modes(Part):
    """A mode that has been visited often enough is subtracted from the rows near it, before any view."""

    not_by_feature = ("visits",)

    def __init__(self, width: int) -> None:
        self.offsets = np.zeros((0, width))
        self.visits = np.zeros(0, np.int64)
        self._accepted: Floats | None = None

    def prepare(self, scale: Floats, subspace: Subspace) -> None:
        accepted = self.offsets[self.visits >= VISITS_TO_ACCEPT]
        self._accepted = np.concatenate([np.zeros((1, len(scale))), accepted]) if len(accepted) else None
        if self._accepted is not None:
            self._centres = np.clip(self._accepted / scale, -1e6, 1e6)
            self._pulls = subspace.surprise(self._centres) * subspace.stiffness
            self._scale = scale

    def nearest(self, deviations: Floats, position: int) -> Floats | None:
        """The offset of each row's mode, or None if there is only one. Takes deviations from the mean."""
        if self._accepted is None:
            return None
        rows, missing = np.clip(deviations / self._scale, -1e6, 1e6), np.isnan(deviations)
        # Without its pair, a missing reading would break the correlations that the whitened distance uses.
        gaps = (rows[:, None] - self._centres) * ~missing[:, None]
        plain = np.square(np.nan_to_num(gaps)).sum(axis=2) if missing.any() else 0.0
        lengths = (self._centres * self._pulls).sum(axis=1)
        whitened = lengths - 2 * tiled(lambda tiles: tiles @ self._pulls.T, np.nan_to_num(rows), position)
        distances = np.where(missing.any(axis=1, keepdims=True), plain, whitened)
        offsets: Floats = self._accepted[distances.argmin(axis=1)]
        return offsets

    def visit(self, offset: Floats, scale: Floats, visits: int = 1) -> None:
        """Count visits to this state, which is the latest from now on. The least recent makes room."""
        gaps = np.linalg.norm((self.offsets - offset) / scale, axis=1)
        same = gaps < _SAME_MODE * np.linalg.norm(offset / scale)
        total = min(int(self.visits[same].sum()) + visits, VISITS_TO_ACCEPT)
        self.offsets = np.concatenate([self.offsets[~same], offset[None]])
        self.visits = np.append(self.visits[~same], total)
        if len(self.visits) > MOST_MODES:
            kept = np.arange(len(self.visits)) != (self.visits[:-1] >= VISITS_TO_ACCEPT).argmin()
            self.offsets, self.visits = self.offsets[kept], self.visits[kept]

    def move_to(self, offset: Floats, scale: Floats) -> None:
        """Make this state the usual one, and keep the one that was as a mode."""
        self.offsets = self.offsets - offset
        apart = np.linalg.norm(self.offsets / scale, axis=1) >= _SAME_MODE * np.linalg.norm(offset / scale)
        self.offsets, self.visits = self.offsets[apart], self.visits[apart]
        self.visit(-offset, scale, VISITS_TO_ACCEPT)
