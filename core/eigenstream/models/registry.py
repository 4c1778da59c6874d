"""The models that a stream can turn on, and how large it may make them. Imports no scikit-learn or torch."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

import eigenstream
from eigenstream.errors import LimitError
from eigenstream.models.options import (
    AutoencoderOptions,
    BufferSize,
    CCAOptions,
    ConvAutoencoderOptions,
    CurvilinearOptions,
    ICAOptions,
    KernelPCAOptions,
    LearningRate,
    Options,
    PCAOptions,
    TSNEOptions,
)

if TYPE_CHECKING:
    from eigenstream.models.base import Reducer

CLASS_NAMES = {
    "pca": "IncrementalPCA",
    "autoencoder": "Autoencoder",
    "kernel_pca": "KernelPCA",
    "ica": "ICA",
    "curvilinear": "Curvilinear",
    "cca": "CanonicalCorrelation",
    "conv_autoencoder": "ConvAutoencoder",
}
OPTIONAL = tuple(name for name in CLASS_NAMES if name not in ("pca", "autoencoder"))

# Streams share a worker, so a stream's models get tighter limits than a notebook's.
STREAM_LIMITS = {
    "n_components": 256,
    "hidden": 256,
    "batch_size": 256,
    "steps": 32,
    "buffer_size": 4096,
    "n_landmarks": 384,
    "window": 128,
    "channels": 32,
}
MOST_HIDDEN_LAYERS = 4
LARGEST_OPTIONAL_CODE = 32
MOST_FEATURES = 512
MOST_CELLS = 2**20


class StreamAutoencoderOptions(AutoencoderOptions):
    """A stream trains on few steps, so it takes longer ones, from a smaller buffer."""

    learning_rate: LearningRate = 0.01
    buffer_size: BufferSize = 128


class ModelSettings(Options):
    """A stream's models and their options. PCA and the autoencoder are always on; `{}` turns another on."""

    pca: PCAOptions | None = Field(None, description="Options of the stream's PCA.")
    autoencoder: StreamAutoencoderOptions | None = Field(
        None, description="Options of the stream's autoencoder."
    )
    kernel_pca: KernelPCAOptions | None = Field(None, description="Kernel PCA, for rings and clusters.")
    ica: ICAOptions | None = Field(None, description="Independent components, for mixed signals.")
    curvilinear: CurvilinearOptions | None = Field(None, description="Curvilinear components, for sheets.")
    cca: CCAOptions | None = Field(None, description="Canonical correlation of two groups of features.")
    conv_autoencoder: ConvAutoencoderOptions | None = Field(None, description="For waveforms.")
    tsne: TSNEOptions | None = Field(None, description="Options of the t-SNE map, which is made on request.")

    @field_validator("*")
    @classmethod
    def _fits_a_stream(cls, options: Options | None) -> Options | None:
        for name, limit in STREAM_LIMITS.items():
            value = getattr(options, name, None) or 0
            if max(value if isinstance(value, tuple) else [value]) > limit:
                raise ValueError(f"{name} can be at most {limit} in a stream")
        if len(getattr(options, "hidden", ())) > MOST_HIDDEN_LAYERS:
            raise ValueError(f"hidden can have at most {MOST_HIDDEN_LAYERS} layers in a stream")
        if (
            not isinstance(options, PCAOptions | AutoencoderOptions)
            and getattr(options, "n_components", 0) > LARGEST_OPTIONAL_CODE
        ):
            raise ValueError(
                f"n_components can be at most {LARGEST_OPTIONAL_CODE} for this model in a stream"
            )
        return options

    def optional(self) -> dict[str, Options]:
        """The optional models that are on."""
        return {name: options for name in OPTIONAL if (options := getattr(self, name)) is not None}


def model_class(name: str) -> type[Reducer]:
    found: type[Reducer] = getattr(eigenstream, CLASS_NAMES[name])
    return found


def check_width(options: Options, n_features: int) -> None:
    """Refuse an optional model that would take more than its share of a worker at this many features."""
    values: dict[str, Any] = options.model_dump()
    if n_features > MOST_FEATURES:
        raise LimitError(f"This model takes up to {MOST_FEATURES} features, and the stream has {n_features}.")
    sample = max(n_features, values.get("channels", 1)) * values.get("window", 1)
    for name, cells in (("buffer_size", MOST_CELLS), ("batch_size", MOST_CELLS // 16)):
        if values.get(name, 0) * sample > cells:
            raise LimitError(f"With {n_features} features, {name} can be at most {cells // sample}.")
