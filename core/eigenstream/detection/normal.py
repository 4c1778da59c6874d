"""All that a stream has learned about its normal rows, and the errors of a row against it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.components import Components
from eigenstream.detection.exact import Array, tiled
from eigenstream.detection.habits import Habits
from eigenstream.detection.modes import Modes
from eigenstream.detection.part import Flags, Part, Singles
from eigenstream.detection.rhythm import Rhythm
from eigenstream.detection.rules import Tolerances
from eigenstream.detection.settings import Settings
from eigenstream.detection.spread import STANDARDISED, VIEWS, Spread, View
from eigenstream.detection.subspace import RIDGE, Subspace
from eigenstream.detection.threshold import Threshold
from eigenstream.formats.state import State
from eigenstream.models.arrays import shaped
from eigenstream.models.autoencoder import Autoencoder
from eigenstream.models.extras import ExtraModels

FARTHEST = 30.0  # standard deviations; a reading beyond this counts as this
KNEE = 3.0  # errors are squares up to about this many standard deviations, and logarithms beyond
LEAST_SPREAD = 0.02  # of a view, in its feature's standard deviations
DOUBT_ROWS = 30.0  # with so few readings, a spread is taken to be twice as wide
PARTS: dict[str, type[Part]] = {
    "spread": Spread,
    "habits": Habits,
    "rhythm": Rhythm,
    "modes": Modes,
    "threshold": Threshold,
}


@dataclass(slots=True)
class Standardised:
    """Rows as the views see them: less the mean and their mode's offset, and within bounds."""

    deviations: Floats
    rows: Singles
    """In standard deviations, with estimates for the readings that are not `present`."""
    present: Flags | None
    """None if all are."""
    offsets: Floats | None
    excused: Flags | None = None


class Normal:
    """Changes only between blocks, and then `prepare` is called."""

    spread: Spread
    habits: Habits
    rhythm: Rhythm
    modes: Modes
    threshold: Threshold

    def __init__(self, features: tuple[str, ...], components: Components, settings: Settings) -> None:
        self.features = features
        self.components = components
        self.settings = settings
        self.scale = np.ones(len(features))
        self.autoencoder: Autoencoder | None = None
        self.extras = ExtraModels()
        self.held_out = np.zeros((2, 3))  # for each model, decayed sums: rows, its error, PCA's at its size
        self.rows_learned = 0
        for name, kind in PARTS.items():
            setattr(self, name, kind(len(features)))

    @property
    def mean(self) -> Floats:
        return self.components.covariance.mean

    def prepare(self) -> None:
        """Work out what scoring needs."""
        spectrum, weight = self.components.spectrum, max(self.components.covariance.weight, 1.0)
        self.subspace = Subspace(spectrum, RIDGE + len(spectrum.variances) / weight)
        self.modes.prepare(self.scale, self.subspace)
        self.tolerances = Tolerances.of(self.features, self.settings)
        self._bounds = -FARTHEST * self.scale, FARTHEST * self.scale
        least = np.tile(np.maximum(self.habits.least_scale(self.mean), LEAST_SPREAD * self.scale), (VIEWS, 1))
        least[STANDARDISED] /= self.scale
        doubt = 1 + DOUBT_ROWS / np.maximum(self.spread.weight, 1.0)
        self.gain = 1 / (doubt * np.sqrt(self.spread.variance + least**2))
        self.stuck_after = self.habits.stuck_after()

    def standardise(self, values: Floats, position: int = 0) -> Standardised:
        """Takes rows with NaN for missing readings. The first is the stream's `position`th."""
        deviations = values - self.mean
        if (offsets := self.modes.nearest(deviations, position)) is not None:
            deviations -= offsets
        missing = np.isnan(deviations)
        bounded = np.fmin(np.fmax(deviations, self._bounds[0]), self._bounds[1])
        seen = Standardised(bounded, (bounded / self.scale).astype(np.float32), None, offsets)
        self._estimate(seen, missing, position)
        if self.tolerances is not None:
            surprise = tiled(self.subspace.surprise, seen.rows, position)
            seen.excused = self.tolerances.excuse(surprise * self.scale + (deviations - bounded))
            # Left in, a far reading would make its neighbours look wrong.
            far = seen.excused & (np.square(surprise) * self.subspace.stiffness > KNEE**2)
            self._estimate(seen, missing | far, position)
        return seen

    def _estimate(self, seen: Standardised, missing: Flags, position: int) -> None:
        if missing.any():
            seen.rows, seen.present = self.fill(seen.rows, missing, position), ~missing
            seen.deviations = np.where(missing, seen.rows * self.scale, seen.deviations)

    def fill(self, rows: Singles, missing: Flags, position: int = 0) -> Singles:
        def fill_tiles(tiles: Array) -> Array:
            return self.subspace.fill(tiles, np.isnan(tiles)).clip(-FARTHEST, FARTHEST)

        return tiled(fill_tiles, np.where(missing, np.nan, rows), position)

    def row_views(self, seen: Standardised, views: int, position: int = 0) -> Floats:
        """Room for so many views, rows by views by features, with those that need only the row filled in."""
        residuals = np.empty((len(seen.rows), views, len(self.features)))
        residuals[:, View.LEVEL] = seen.deviations
        residuals[:, View.PCA] = whitened = tiled(self.subspace.whiten, seen.rows, position)
        if self.autoencoder is None:
            residuals[:, View.AUTOENCODER] = whitened
        else:
            residuals[:, View.AUTOENCODER] = seen.rows - tiled(
                self.autoencoder.reconstruct, seen.rows, position
            )
        return residuals

    def in_spreads(self, residuals: Floats) -> Singles:
        """Each view, measured by how far off it usually is."""
        views = residuals.shape[1]
        spreads = ((residuals - self.spread.mean[:views]) * self.gain[:views]).astype(np.float32)
        return np.fmax(np.fmin(spreads, 1e4, out=spreads), -1e4, out=spreads)

    def score(self, errors: Singles) -> Floats:
        return self.threshold.score(Threshold.measure(errors)) * self.settings.sensitivity

    def expect(self, values: Floats, suspects: Flags, usual: Array | float = 0.0) -> Floats:
        """What each reading should have been, by the others that are not suspect and by its `usual` level."""
        seen = self.standardise(values)
        rows = self.fill((seen.rows - usual).astype(np.float32), suspects | np.isnan(values))
        expected: Floats = self.mean + (rows - self.subspace.surprise(rows) + usual) * self.scale
        return expected if seen.offsets is None else expected + seen.offsets

    @property
    def nbytes(self) -> int:
        parts: list[Any] = [self.components, self.subspace, self.extras, self.autoencoder]
        return sum(part.nbytes for part in [*parts, *(getattr(self, name) for name in PARTS)] if part)

    def get_state(self, training: bool) -> State:
        return {name: getattr(self, name).get_state() for name in PARTS} | {
            "features": self.features,
            "scale": self.scale,
            "components": self.components.get_state(training),
            "autoencoder": self.autoencoder and self.autoencoder.get_state(training),
            "extras": self.extras.get_state(training),
            "held_out": self.held_out,
            "rows_learned": self.rows_learned,
        }

    @classmethod
    def from_state(cls, state: State, settings: Settings) -> Self:
        width = len(state["features"])
        normal = cls(tuple(state["features"]), Components.from_state(state["components"], width), settings)
        for name, kind in PARTS.items():
            setattr(normal, name, kind.from_state(state[name], width))
        normal.scale, normal.held_out = shaped(state["scale"], width), shaped(state["held_out"], 2, 3)
        normal.autoencoder = Autoencoder.from_state(state["autoencoder"]) if state["autoencoder"] else None
        normal.extras, normal.rows_learned = (
            ExtraModels.from_state(state["extras"]),
            int(state["rows_learned"]),
        )
        normal.prepare()
        return normal


def view_errors(spreads: Singles) -> Singles:
    """Squares for ordinary deviations and logarithms for far ones, so that no one reading drowns the rest."""
    errors = np.square(spreads)
    errors *= np.float32(KNEE**-2)
    errors += np.float32(1)
    return np.log(errors, out=errors)
