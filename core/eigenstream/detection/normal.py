"""All that a stream has learned about its normal rows, and the errors of a row against it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.components import Components
from eigenstream.detection.errors import KNEE
from eigenstream.detection.exact import Array, tiled
from eigenstream.detection.forecast import Forecast
from eigenstream.detection.habits import Habits
from eigenstream.detection.kernel import kernel
from eigenstream.detection.modes import Modes
from eigenstream.detection.network import Network
from eigenstream.detection.part import Flags, Part, Singles
from eigenstream.detection.rhythm import Rhythm
from eigenstream.detection.rules import Rules
from eigenstream.detection.settings import Settings
from eigenstream.detection.spread import MOST, Spread, View
from eigenstream.detection.subspace import RIDGE, Subspace
from eigenstream.detection.threshold import Threshold
from eigenstream.formats.state import State
from eigenstream.models.arrays import shaped
from eigenstream.models.extras import ExtraModels

if TYPE_CHECKING:
    from eigenstream.models.conv_autoencoder import ConvAutoencoder

WAVEFORMS = "conv_autoencoder"
FARTHEST = 30.0  # standard deviations; a reading beyond this counts as this
_YOUNG_ROWS = 80
_MOST_INFLUENCE = 0.02  # the share by which one reading may raise a variance
_LEAST_LIMIT = 3.0  # standard deviations that are always learned in full
PARTS: dict[str, type[Part]] = {
    "spread": Spread,
    "habits": Habits,
    "rhythm": Rhythm,
    "forecast": Forecast,
    "modes": Modes,
    "threshold": Threshold,
}


def limit(weight: Floats | float, settings: Settings) -> Floats:
    """The standard deviations beyond which a reading is learned as if it were no farther."""
    return (
        np.maximum(np.sqrt(_MOST_INFLUENCE * weight), _LEAST_LIMIT)
        if settings.robust
        else np.full(np.shape(weight), MOST)
    )


@dataclass(slots=True)
class Standardised:
    """Rows as the views see them: less the mean and their mode's offset, and within bounds."""

    rows: Singles
    """In standard deviations, with estimates for the readings that are not `present`."""
    present: Flags
    offsets: Floats | None
    """Of each row's mode. None if there is only the usual state."""
    is_whole: bool = True
    """Whether all are present."""
    excused: Flags | None = None
    wild: Flags | None = None
    """None if no reading is."""


class Normal:
    """Changes only between blocks, and then `prepare` is called."""

    spread: Spread
    habits: Habits
    rhythm: Rhythm
    forecast: Forecast
    modes: Modes
    threshold: Threshold

    def __init__(self, features: tuple[str, ...], components: Components, settings: Settings) -> None:
        self.features = features
        self.components = components
        self.settings = settings
        self.scale = np.ones(len(features))
        self._rules: Rules | None = None
        self.network = Network()
        self.extras = ExtraModels()
        self.held_out = np.zeros((2, 3))  # for each model, decayed sums: rows, its error, PCA's at its size
        self.rows_learned = self.refitted_at = 0
        for name, kind in PARTS.items():
            setattr(self, name, kind(len(features)))

    @property
    def mean(self) -> Floats:
        return self.components.covariance.mean

    @property
    def rules(self) -> Rules:
        if self._rules is None or not self._rules.are_for(self.features, self.settings):
            self._rules = Rules(self.features, self.settings)
        return self._rules

    def prepare(self) -> None:
        """Work out what scoring needs."""
        spectrum, weight = self.components.spectrum, max(self.components.covariance.weight, 1.0)
        self.subspace = Subspace(spectrum, RIDGE + len(spectrum.variances) / weight)
        self.modes.prepare(self.scale, self.subspace)
        least, self.stuck_after, self._wild_beyond = self.habits.bounds(self.mean, self.scale)
        self.gain, self._centres, self._gains = self.spread.gains(least, self.scale, self.subspace.stiffness)
        self.waveforms = cast("ConvAutoencoder | None", self.extras.fitted.get(WAVEFORMS))
        """If there is one, it takes the dense autoencoder's place in a stream's score."""
        # A young model has not seen the whole range of what is normal.
        self.sensitivity = self.settings.sensitivity / (1 + (_YOUNG_ROWS / max(self.rows_learned, 1)) ** 2)
        self.trust = self.forecast.coefficients()
        self.spread_limit = limit(self.spread.weight, self.settings).astype(np.float32)
        self._plain_within = min(float(self._wild_beyond.min()), FARTHEST)

    def standardise(self, values: Floats, position: int = 0) -> Standardised:
        """Takes rows with NaN for missing readings. The first is the stream's `position`th."""
        if (offsets := self.modes.nearest(values, self.mean, position)) is not None:
            values = values - offsets
        rows = np.empty(values.shape, np.float32)
        seen = Standardised(rows, np.ones(values.shape, bool), offsets)
        is_plain = _standardise(np.ascontiguousarray(values), self.mean, self.scale, self._plain_within, rows)
        if is_plain and not self.rules.excuses_some:
            return seen
        missing, wild = np.isnan(rows), np.abs(rows) > self._wild_beyond
        seen.rows = bounded = rows.clip(-FARTHEST, FARTHEST)
        self._estimate(seen, missing, position)
        if self.rules.excuses_some:
            surprise = tiled(self.subspace.surprise, seen.rows, position)
            beyond = np.where(bounded == rows, 0.0, values - self.mean - bounded * self.scale)
            seen.excused = self.rules.excuse(surprise * self.scale + beyond)
            # Left in, a far reading would make its neighbours look wrong.
            far = seen.excused & (np.square(surprise) * self.subspace.stiffness > KNEE**2)
            self._estimate(seen, missing | far, position)
            wild &= ~seen.excused
        seen.wild = wild if wild.any() else None
        return seen

    def _estimate(self, seen: Standardised, missing: Flags, position: int) -> None:
        if missing.any():
            seen.rows, seen.present, seen.is_whole = self.fill(seen.rows, missing, position), ~missing, False

    def fill(self, rows: Singles, missing: Flags, position: int = 0) -> Singles:
        def fill_tiles(tiles: Array) -> Array:
            return self.subspace.fill(tiles, np.isnan(tiles)).clip(-FARTHEST, FARTHEST)

        return tiled(fill_tiles, np.where(missing, np.nan, rows), position)

    def row_views(self, seen: Standardised, views: int, position: int = 0) -> Singles:
        """Room for so many views, rows by views by features, with those that need only the row filled in."""
        residuals = np.empty((len(seen.rows), views, len(self.features)), np.float32)
        residuals[:, View.LEVEL] = seen.rows
        residuals[:, View.PCA] = surprise = tiled(self.subspace.scaled_surprise, seen.rows, position)
        if self.network.model is None:
            residuals[:, View.AUTOENCODER] = surprise
        else:
            residuals[:, View.AUTOENCODER] = seen.rows - tiled(self.reconstruct, seen.rows, position)
        return residuals

    def reconstruct(self, rows: Singles) -> Singles:
        return self.network.reconstruct(rows, self.mean, self.scale)

    def in_spreads(self, residuals: Singles) -> Singles:
        """Each view, measured by how far off it usually is."""
        spreads = np.empty_like(residuals)
        _in_spreads(
            residuals.reshape(len(residuals), -1),
            self._centres,
            self._gains,
            spreads.reshape(len(residuals), -1),
        )
        return spreads

    def row_spreads(self, residuals: Singles) -> Singles:
        """The same for rows without their past, which the convolutional autoencoder cannot judge."""
        spreads = self.in_spreads(residuals)
        spreads[:, View.AUTOENCODER] *= self.waveforms is None
        return spreads

    def score(self, errors: Singles) -> Floats:
        return self.threshold.score(Threshold.measure(errors), self.sensitivity)

    @property
    def nbytes(self) -> int:
        parts: list[Any] = [self.components, self.subspace, self.extras, self.network]
        return sum(part.nbytes for part in [*parts, *(getattr(self, name) for name in PARTS)])

    def _current_components(self) -> Components:
        """With the rows that were learned since the last refit."""
        current = Components(self.components.covariance, self.components.spectrum)
        if self.refitted_at != self.rows_learned:
            current.decompose(self.scale, self.settings)
        return current

    def get_state(self, training: bool) -> State:
        return {name: getattr(self, name).get_state() for name in PARTS} | {
            "rhythm": self.rhythm.get_state() if training else self.rhythm.summary(),
            "features": self.features,
            "scale": self.scale,
            "components": (self.components if training else self._current_components()).get_state(training),
            "network": self.network.get_state(training),
            "extras": self.extras.get_state(training),
            "held_out": self.held_out,
            "rows_learned": self.rows_learned,
            "refitted_at": self.refitted_at,
        }

    @classmethod
    def from_state(cls, state: State, settings: Settings) -> Self:
        width = len(state["features"])
        normal = cls(tuple(state["features"]), Components.from_state(state["components"], width), settings)
        for name, kind in PARTS.items():
            setattr(normal, name, kind.from_state(state[name], width))
        normal.scale, normal.held_out = shaped(state["scale"], width), shaped(state["held_out"], 2, 3)
        normal.network = Network.from_state(state["network"])
        normal.extras, normal.rows_learned = (
            ExtraModels.from_state(state["extras"]),
            int(state["rows_learned"]),
        )
        normal.refitted_at = int(state["refitted_at"])
        normal.prepare()
        return normal


@kernel
def _standardise(values: Floats, mean: Floats, scale: Floats, plain_within: float, rows: Singles) -> bool:
    """Says whether every reading is there, and within so many standard deviations."""
    plain = 0
    for row in range(len(values)):
        for feature in range(len(mean)):
            rows[row, feature] = deviation = (values[row, feature] - mean[feature]) / scale[feature]
            plain += abs(deviation) <= plain_within
    return plain == values.size


@kernel
def _in_spreads(residuals: Singles, centres: Singles, gains: Singles, spreads: Singles) -> None:
    """Takes each row's views end to end. A network's NaN becomes the farthest that there is."""
    most = np.float32(MOST)
    for row in range(len(residuals)):
        for cell in range(residuals.shape[1]):
            spread = (residuals[row, cell] - centres[cell]) * gains[cell]
            spreads[row, cell] = max(spread, -most) if spread < most else most
