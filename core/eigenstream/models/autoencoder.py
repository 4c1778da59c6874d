"""The dense autoencoder, with its denoising, sparse and contractive variants."""

import copy
from collections.abc import Sequence
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.formats.state import State
from eigenstream.models.arrays import Indices, shaped, take_features
from eigenstream.models.moments import Moments
from eigenstream.models.network import Array, Layer, Singles, activate, dense_shapes, forward, join, split
from eigenstream.models.neural import NeuralReducer
from eigenstream.models.options import Activation, AutoencoderOptions
from eigenstream.models.pca import IncrementalPCA
from eigenstream.models.training import Adam, as_tensor


class Autoencoder(NeuralReducer):
    """A network that squeezes rows through a small code, and so learns curved structure that PCA cannot.

    >>> model = Autoencoder(n_components=2, hidden=(64, 16), noise=0.1)
    >>> for batch in batches:
    ...     model.partial_fit(batch)
    >>> errors = model.reconstruction_error(rows)

    torch trains it, on one thread; the same batches give the same bits. Everything else runs in NumPy. It
    needs thousands of rows before it beats PCA, and on linear data it never does.

    Parameters
    ----------
    n_components : the size of the code; by default a quarter of the features, and at most 16. A code as large
        as the row is refused without one of the regularisers below, as the network would learn to copy.
    hidden : the widths of the encoder's hidden layers, which the decoder mirrors.
    activation : `tanh`, `relu` or `linear`.
    noise, masking : learn to undo Gaussian noise of this deviation, and the blanking of this share of inputs.
    sparsity, sparsity_weight : make each code unit a sigmoid that fires on about this share of rows.
    contraction : penalise the encoder's squared Jacobian.
    l1, l2 : penalise the weights.
    binary_features : the positions or column names of 0/1 features, which get a sigmoid and cross-entropy.
    learning_rate, batch_size : of Adam.
    steps : training steps per `partial_fit`; by default one for every 16 rows.
    fit_steps : further steps that `fit` takes, at a falling rate.
    buffer_size, half_life : how many earlier rows are replayed, and how fast they are forgotten.
    standardize : scale features by their running mean and deviation. Turn it off only if they are scaled.
    """

    options_type = AutoencoderOptions

    def __init__(
        self,
        n_components: int | None = None,
        *,
        hidden: Sequence[int] = (32,),
        activation: Activation = "tanh",
        noise: float = 0.0,
        masking: float = 0.0,
        sparsity: float | None = None,
        sparsity_weight: float = 1.0,
        contraction: float = 0.0,
        l1: float = 0.0,
        l2: float = 0.0,
        binary_features: Sequence[int | str] = (),
        learning_rate: float = 0.005,
        batch_size: int = 64,
        steps: int | None = None,
        fit_steps: int = 2000,
        buffer_size: int = 512,
        half_life: float | None = None,
        standardize: bool = True,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.hidden = hidden
        self.activation = activation
        self.noise = noise
        self.masking = masking
        self.sparsity = sparsity
        self.sparsity_weight = sparsity_weight
        self.contraction = contraction
        self.l1 = l1
        self.l2 = l2
        self.binary_features = binary_features
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.steps = steps
        self.fit_steps = fit_steps
        self.buffer_size = buffer_size
        self.half_life = half_life
        self.standardize = standardize
        self.random_state = random_state

    def _start(self, n_features: int) -> None:
        self._code_size = self.n_components or min(max(n_features // 4, 1), 16)
        regularised = any([self.noise, self.masking, self.sparsity, self.contraction, self.l1, self.l2])
        if self._code_size >= max(n_features, 2) and not regularised:
            raise InputError(
                f"A code of {self._code_size} for {n_features} features would only copy them. "
                "Lower n_components, or set noise, masking, sparsity, contraction, l1 or l2."
            )
        self.binary_ = self._find_columns(self.binary_features)
        self._views: list[Any] = [None, None]  # the parameters, and the layers that are views of them
        self._spread: list[Any] = [None, None]  # the network's age, and the PCA of its codes then
        super()._start(n_features)

    @property
    def n_components_(self) -> int:
        return self._code_size

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        half = [self.n_features_in_, *self.hidden]
        return dense_shapes([*half, self._code_size, *reversed(half)])

    def _halves(self, parameters: list[Array]) -> tuple[list[Layer], list[Layer]]:
        inner = [self.activation] * len(self.hidden)
        activations = [*inner, "sigmoid" if self.sparsity else "linear", *inner, "linear"]
        layers = list(map(Layer, parameters[::2], parameters[1::2], activations, strict=True))
        return layers[: len(inner) + 1], layers[len(inner) + 1 :]

    @property
    def layers_(self) -> tuple[list[Layer], list[Layer]]:
        """The encoder and the decoder. The outputs at `binary_` then pass through a sigmoid."""
        flat = self._adam.parameters
        if self._views[0] is not flat:
            self._views[:] = flat, self._halves(split(flat, self._shapes))
        halves: tuple[list[Layer], list[Layer]] = self._views[1]
        return halves

    def with_scaling(self, mean: Floats, scale: Floats) -> Self:
        """A copy for inference that takes `X`, where this one was given `(X - mean) / scale` to learn."""
        model = copy.copy(self)
        model._spread, model._buffer, model._views = (
            [self._age, self._code_spread()],
            self._buffer[:0],
            [None, None],
        )
        model._moments = Moments(
            1.0, 1.0, mean + self.mean_ * scale, np.zeros_like(mean), (self.scale_ * scale) ** 2
        )
        model.standardize = True
        return model

    def _scaling(self, moments: Moments) -> tuple[Floats, Floats]:
        mean, scale = (values.copy() for values in super()._scaling(moments))
        mean[self.binary_], scale[self.binary_] = 0.0, 1.0
        return mean, scale

    def _loss(
        self, parameters: list[Array], batch: Singles, random: np.random.Generator, torch: ModuleType
    ) -> Array:
        encoder, decoder = self._halves(parameters)
        inputs = targets = as_tensor(batch, torch)
        if self.noise or self.masking:
            inputs = as_tensor(self._corrupt(batch, random), torch)
        codes = forward(encoder, inputs, torch)
        loss = self._mismatch(forward(decoder, codes, torch), targets, torch)
        if self.sparsity:
            loss = loss + self.sparsity_weight * _sparsity_penalty(codes, self.sparsity)
        if self.contraction:
            # The response to a small random nudge estimates the squared Jacobian, at any depth.
            nudge = torch.tensor(random.standard_normal(batch.shape, np.float32))
            response = (forward(encoder, inputs + 0.01 * nudge, torch) - codes) / 0.01
            loss = loss + self.contraction * response.square().sum(1).mean()
        if self.l1 or self.l2:
            weights = torch.cat([matrix.ravel() for matrix in parameters[::2]])
            loss = loss + self.l1 * weights.abs().sum() + self.l2 * weights.square().sum()
        return loss

    def _corrupt(self, batch: Singles, random: np.random.Generator) -> Singles:
        if self.noise:
            batch = batch + np.float32(self.noise) * random.standard_normal(batch.shape, np.float32)
        if self.masking:
            batch = batch * (random.random(batch.shape, np.float32) >= self.masking)
        return batch

    def _mismatch(self, outputs: Array, targets: Array, torch: ModuleType) -> Array:
        functional = torch.nn.functional
        if not len(self.binary_):
            return functional.mse_loss(outputs, targets)
        is_binary = torch.tensor(np.isin(np.arange(self.n_features_in_), self.binary_))
        entropy = functional.binary_cross_entropy_with_logits(outputs, targets.clip(0, 1), reduction="none")
        return torch.where(is_binary, entropy, (outputs - targets).square()).mean()

    def encode(self, rows: Floats) -> Floats:
        codes: Floats = forward(self.layers_[0], self._scaled(rows))
        return codes

    def decode(self, codes: Floats) -> Floats:
        outputs = forward(self.layers_[1], codes)
        if len(self.binary_):
            outputs[..., self.binary_] = activate(outputs[..., self.binary_], "sigmoid", np)
        return self._unscaled(outputs)

    def t2(self, X: ArrayLike) -> Floats:
        """Hotelling's T2 of each row's code, against the codes of the replay buffer."""
        codes = self.encode(self._check_query(X))
        spread = self._code_spread()
        return spread.code_t2(spread.encode(codes))

    @property
    def _age(self) -> int:
        """Grows with whatever changes the network or its buffer, but for a change of features."""
        return self.n_samples_seen_ + self._adam.steps

    def _code_spread(self) -> IncrementalPCA:
        if self._spread[0] != self._age:
            sample = self._buffer if len(self._buffer) else np.zeros((1, self.n_features_in_))
            (spread := IncrementalPCA()).learn(forward(self.layers_[0], sample.astype(np.float64)))
            self._spread[:] = self._age, spread
        found: IncrementalPCA = self._spread[1]
        return found

    def select_features(
        self, source: Indices, mean: Floats | float = 0.0, variance: Floats | float = 0.0
    ) -> None:
        """Add, drop or reorder features: feature i was feature `source[i]`, or is new if that is -1.

        A new feature starts with zero weights, as if it had had this mean and variance.
        """

        def remap(flat: Singles) -> Singles:
            first, *middle, last, bias = split(flat, self._shapes)
            ends = take_features(last, source), take_features(bias, source)
            return join([take_features(first.T, source).T, *middle, *ends])

        adam = self._adam
        # New weights borrow the typical squared gradient: from zero, their first steps would be huge.
        squared = remap(adam.squared_gradient)
        squared[squared == 0] = adam.squared_gradient.mean()
        self._adam = Adam(remap(adam.parameters), remap(adam.gradient), squared, adam.steps)
        self._buffer = take_features(self._buffer, source)
        if len(self._buffer):  # without one, the codes' PCA could not be found again
            self._spread = [None, None]
        self._moments = self._moments.select(source, mean, variance)
        self.binary_ = np.flatnonzero(np.isin(source, self.binary_))
        self._resize(len(source))

    def _save(self, training: bool) -> State:
        state: State = super()._save(training) | {"code_size": self._code_size, "binary": self.binary_}
        if not len(state["buffer"]):
            state["codes"] = self._code_spread().get_state(training=False)
        return state

    def _load(self, state: State) -> None:
        self._code_size = int(state["code_size"])
        self.binary_ = self._find_columns(shaped(state["binary"], -1, dtype=np.intp).tolist())
        codes = IncrementalPCA.from_state(state["codes"]) if "codes" in state else None
        if self._code_size < 1 or (codes and codes.n_features_in_ != self._code_size):
            raise ValueError("its code size is wrong")
        super()._load(state)
        self._views, self._spread = [None, None], [self._age if codes else None, codes]


def _sparsity_penalty(codes: Array, share: float) -> Array:
    """Cross-entropy against each unit firing on its strongest share of rows only (Goh, Thome and Cord, 2010).

    A penalty on mean activity is not enough: units then hover near the share, and never fire.
    """
    ranks = codes.detach().argsort(dim=0, descending=True, stable=True).argsort(dim=0)
    wanted = (share * len(codes) - ranks).clip(0, 1)
    return -(wanted * (codes + 1e-6).log() + (1 - wanted) * (1 + 1e-6 - codes).log()).mean()
