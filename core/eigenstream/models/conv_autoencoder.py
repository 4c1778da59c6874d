"""The convolutional autoencoder, over windows of consecutive rows."""

from types import ModuleType

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from eigenstream.batch import Floats
from eigenstream.formats.state import State
from eigenstream.models.arrays import in_pieces, shaped
from eigenstream.models.network import Array, Singles, dense_shapes, split
from eigenstream.models.neural import NeuralReducer
from eigenstream.models.options import ConvAutoencoderOptions
from eigenstream.models.training import as_tensor

_TAPS = 3
_MOST_CELLS = 2**22  # in the windows taken from one batch


class ConvAutoencoder(NeuralReducer):
    """Learns the shapes that readings trace over time, and so notices a changed waveform of ordinary values.

    Two rounds of convolution and pooling squeeze a window into a code, and two transposed convolutions
    restore it. Rows must be in time order; each `partial_fit` continues the one before.

    A row's code is that of the window that ends with it, and `inverse_transform` gives that last row. The
    first rows given to `transform` have no full window, so the first of them is repeated to make one.

    Parameters
    ----------
    n_components : the size of a window's code.
    window : rows in a window, a multiple of 4. It should cover about one cycle.
    channels : filters in each convolution.

    The other parameters are as in `Autoencoder`, counting windows in place of rows.
    """

    options_type = ConvAutoencoderOptions

    def __init__(
        self,
        n_components: int = 4,
        *,
        window: int = 16,
        channels: int = 16,
        learning_rate: float = 0.005,
        batch_size: int = 32,
        steps: int | None = None,
        fit_steps: int = 1000,
        buffer_size: int = 128,
        half_life: float | None = None,
        standardize: bool = True,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.window = window
        self.channels = channels
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.steps = steps
        self.fit_steps = fit_steps
        self.buffer_size = buffer_size
        self.half_life = half_life
        self.standardize = standardize
        self.random_state = random_state

    @property
    def n_components_(self) -> int:
        return self.n_components

    @property
    def _sample_shape(self) -> tuple[int, ...]:
        return (self.window, self.n_features_in_)

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        width, channels = self.n_features_in_, self.channels
        pooled = channels * self.window // 4
        layers = [
            (_TAPS * width, channels),
            (_TAPS * channels, channels),
            (pooled, self.n_components, pooled),
            (_TAPS * channels, 2 * channels),
            (_TAPS * channels, 2 * width),
        ]
        return [shape for widths in layers for shape in dense_shapes(widths)]

    def _start(self, n_features: int) -> None:
        self._tail = np.empty((0, n_features))  # the latest rows, with which the next windows begin
        super()._start(n_features)

    def _learn(self, rows: Floats, weights: Floats | None) -> None:
        super()._learn(rows, weights)
        self._tail = np.concatenate([self._tail, rows[1 - self.window :]])[1 - self.window :]

    def _converge(self, rows: Floats, weights: Floats | None) -> None:
        tail, self._tail = self._tail, self._tail[:0]  # the rows do not follow themselves
        try:
            super()._converge(rows, weights)
        finally:
            self._tail = tail

    def _samples(self, rows: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
        series = np.concatenate([self._tail, rows])
        if len(series) < self.window:
            return np.empty((0, *self._sample_shape)), None
        windows = self._windows(series)
        # A window counts as much as its least trusted row.
        weights = np.ones(len(rows)) if weights is None else weights
        least = sliding_window_view(np.pad(weights, (len(self._tail), 0), "edge"), self.window).min(axis=1)
        count = min(len(windows), max(_MOST_CELLS // windows[0].size, 1))
        # Not evenly spaced, which could pick one phase of a cycle every time.
        chosen = np.sort(np.random.default_rng(self.random_state).permutation(len(windows))[:count])
        return windows[chosen], least[chosen] * (len(windows) / count)

    def _windows(self, series: Floats, n_windows: int = 1) -> Floats:
        """Every full window, as views. The first row is repeated if there would be fewer than `n_windows`."""
        padding = max(n_windows + self.window - 1 - len(series), 0)
        padded = np.pad(series, ((padding, 0), (0, 0)), "edge")
        return sliding_window_view(padded, self.window, axis=0).swapaxes(1, 2)

    def _loss(
        self, parameters: list[Array], batch: Singles, random: np.random.Generator, torch: ModuleType
    ) -> Array:
        windows = as_tensor(batch, torch)
        return torch.nn.functional.mse_loss(
            _expand(parameters, _squeeze(parameters, windows, torch), torch), windows
        )

    @property
    def _parameters(self) -> list[Singles]:
        return split(self._adam.parameters, self._shapes)

    @property
    def _working_cells(self) -> int:
        return _TAPS * self.window * max(self.n_features_in_, self.channels)

    def encode(self, rows: Floats) -> Floats:
        parameters, windows = self._parameters, self._windows(self._scaled(rows), len(rows))
        return in_pieces(lambda piece: _squeeze(parameters, piece, np), windows, self._working_cells)

    def decode(self, codes: Floats) -> Floats:
        parameters = self._parameters
        return self._unscaled(
            in_pieces(lambda piece: _expand(parameters, piece, np)[:, -1], codes, self._working_cells)
        )

    def reconstruct_next(self, rows: Floats) -> Floats:
        return self.reconstruct(np.concatenate([self._tail, rows]))[len(self._tail) :]

    def reconstruction_error(self, X: ArrayLike) -> Floats:
        """The mean squared error over the window that ends with each row, in the features' own units.

        Rows before the first full window get its error.
        """
        errors: Floats = self.window_errors(self._check_query(X)).mean(axis=1)
        return errors

    def window_errors(self, rows: Floats, continuing: bool = False) -> Floats:
        """The same for each feature, without input checks. `continuing` rows follow the last ones learned."""
        parameters, series = self._parameters, np.concatenate([self._tail, rows]) if continuing else rows

        def errors(windows: Floats) -> Floats:
            squares: Floats = np.square(
                windows - _expand(parameters, _squeeze(parameters, windows, np), np)
            ).mean(axis=1)
            return squares

        found = in_pieces(errors, self._windows(self._scaled(series)), self._working_cells) * self.scale_**2
        return np.pad(found, ((len(rows) - len(found), 0), (0, 0)), "edge")

    def _save(self, training: bool) -> State:
        return super()._save(training) | {"tail": self._tail if training else self._tail[:0]}

    def _load(self, state: State) -> None:
        super()._load(state)
        self._tail = shaped(state["tail"], -1, self.n_features_in_)[1 - self.window :]


def convolve(x: Array, weights: Array, bias: Array, xp: ModuleType) -> Array:
    """A zero-padded convolution of three taps, along axis 1 of (windows, time, channels)."""
    edge = xp.zeros_like(x[:, :1])
    padded = xp.concatenate([edge, x, edge], axis=1)
    taps = xp.concatenate([padded[:, :-2], x, padded[:, 2:]], axis=2)
    return (taps.reshape(-1, taps.shape[2]) @ weights + bias).reshape(*x.shape[:2], -1)


def convolve_transposed(x: Array, weights: Array, bias: Array, xp: ModuleType) -> Array:
    """A transposed convolution of six taps and stride 2: a convolution each for even and odd outputs."""
    return convolve(x, weights, bias, xp).reshape(len(x), 2 * x.shape[1], -1)


def _squeeze(parameters: list[Array], x: Array, xp: ModuleType) -> Array:
    for at in (0, 2):
        x = xp.tanh(convolve(x, parameters[at], parameters[at + 1], xp))
        x = 0.5 * (x[:, ::2] + x[:, 1::2])
    return x.reshape(len(x), -1) @ parameters[4] + parameters[5]


def _expand(parameters: list[Array], codes: Array, xp: ModuleType) -> Array:
    channels = len(parameters[1])
    x = xp.tanh(codes @ parameters[6] + parameters[7]).reshape(len(codes), -1, channels)
    x = xp.tanh(convolve_transposed(x, parameters[8], parameters[9], xp))
    return convolve_transposed(x, parameters[10], parameters[11], xp)
