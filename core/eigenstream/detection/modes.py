"""Operating modes: steady states that differ from the usual one by an offset, and count as normal."""

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.exact import tiled
from eigenstream.detection.part import Flags, Part
from eigenstream.detection.subspace import Subspace

MOST_MODES = 8
LEAST_DISTANCE = 8.0  # standard deviations
VISITS_TO_ACCEPT = 3
_LEAST_SHARE = 1 / 12  # of the rows; a state that comes back more seldom is a recurring fault
_SAME_MODE = 0.25  # two offsets are one mode if they are nearer than this share of their length


class Modes(Part):
    """A mode that has been visited often enough is subtracted from the rows near it, before any view."""

    not_by_feature = ("visits", "left_at")

    def __init__(self, width: int) -> None:
        self.offsets = np.zeros((0, width))
        self.visits = np.zeros(0, np.int64)
        self.left_at = np.zeros(0, np.int64)  # the position at which each was last seen
        self._accepted: Floats | None = None

    def prepare(self, scale: Floats, subspace: Subspace) -> None:
        accepted = self.offsets[self.visits >= VISITS_TO_ACCEPT] if len(self.visits) else self.offsets
        if len(accepted):  # between modes that overlap, noise would pick
            lengths = np.linalg.norm(subspace.whiten(np.clip(accepted / scale, -1e6, 1e6)), axis=1)
            accepted = accepted[lengths >= LEAST_DISTANCE]
        self._accepted = np.concatenate([np.zeros((1, len(scale))), accepted]) if len(accepted) else None
        if self._accepted is not None:
            self._centres = np.clip(self._accepted / scale, -1e6, 1e6)
            self._pulls = subspace.surprise(self._centres) * subspace.stiffness
            self._scale = scale

    def nearest(self, values: Floats, mean: Floats, position: int) -> Floats | None:
        """The offset of each row's mode, or None if there is only one."""
        if self._accepted is None:
            return None
        rows, missing = np.clip((values - mean) / self._scale, -1e6, 1e6), np.isnan(values)
        # Without its pair, a missing reading would break the correlations that the whitened distance uses.
        gaps = (rows[:, None] - self._centres) * ~missing[:, None]
        plain = np.square(np.nan_to_num(gaps)).sum(axis=2) if missing.any() else 0.0
        lengths = (self._centres * self._pulls).sum(axis=1)
        whitened = lengths - 2 * tiled(lambda tiles: tiles @ self._pulls.T, np.nan_to_num(rows), position)
        distances = np.where(missing.any(axis=1, keepdims=True), plain, whitened)
        offsets: Floats = self._accepted[distances.argmin(axis=1)]
        return offsets

    def visit(self, offset: Floats, scale: Floats, start: int, end: int) -> None:
        """Count a stay in this state, between these positions."""
        same = self._near(self.offsets - offset, offset, scale)
        recent = _LEAST_SHARE * np.abs(end - self.left_at) <= end - start
        visits = self.visits[same & (recent | (self.visits >= VISITS_TO_ACCEPT))].sum() + 1
        self._put(offset, same, int(visits), end)

    def accept(self, offset: Floats, scale: Floats) -> None:
        self._put(offset, self._near(self.offsets - offset, offset, scale), VISITS_TO_ACCEPT, 0)

    def move_to(self, offset: Floats, scale: Floats) -> None:
        """Make this state the usual one, and keep the one that was as a mode."""
        self.offsets = self.offsets - offset
        self._put(-offset, self._near(self.offsets, offset, scale), VISITS_TO_ACCEPT, 0)

    @staticmethod
    def _near(gaps: Floats, offset: Floats, scale: Floats) -> Flags:
        near: Flags = np.linalg.norm(gaps / scale, axis=1) < _SAME_MODE * np.linalg.norm(offset / scale)
        return near

    def _put(self, offset: Floats, replaced: Flags, visits: int, position: int) -> None:
        """To make room, the least recent goes: one that is not accepted, if there is any."""
        kept = ~replaced
        if kept.sum() >= MOST_MODES:
            kept[(self.visits >= VISITS_TO_ACCEPT).argmin()] = False
        self.offsets = np.concatenate([self.offsets[kept], offset[None]])
        self.visits = np.append(self.visits[kept], min(visits, VISITS_TO_ACCEPT))
        self.left_at = np.append(self.left_at[kept], position)
