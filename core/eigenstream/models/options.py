"""Every model's options, with their ranges. Imports neither scikit-learn nor torch."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from eigenstream.limits import MAX_FEATURE_NAME, MAX_FEATURES

Count = Annotated[int, Field(ge=1, le=MAX_FEATURES)]
Share = Annotated[float, Field(gt=0, lt=1)]
Penalty = Annotated[float, Field(ge=0, le=1000)]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="Seed of the model's random numbers.")]
LearningRate = Annotated[float, Field(gt=0, le=1, description="Adam's step size.")]
BufferSize = Annotated[int, Field(ge=1, le=1_000_000, description="Rows kept for replay.")]
Name = Annotated[str, Field(max_length=MAX_FEATURE_NAME)]
Features = Annotated[tuple[int | Name, ...], Field(max_length=MAX_FEATURES)]
Solver = Literal["auto", "full", "randomized", "power"]
Activation = Literal["tanh", "relu", "linear"]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PCAOptions(Options):
    n_components: Count | Share | None = Field(None, description="A count, or a share of the variance.")
    solver: Solver = Field("auto", description="`full` is exact; the others keep a low-rank sketch.")
    random_state: Seed = 0


class AutoencoderOptions(Options):
    n_components: Count | None = Field(None, description="Code size; by default a quarter of the features.")
    hidden: tuple[Count, ...] = Field((32,), max_length=8, description="Widths of the encoder's layers.")
    activation: Activation = Field("tanh", description="Of the hidden layers.")
    noise: float = Field(0.0, ge=0, le=10, description="Denoising: deviation of noise added to inputs.")
    masking: float = Field(0.0, ge=0, lt=1, description="Denoising: share of inputs that are blanked.")
    sparsity: Share | None = Field(None, description="Sparse: share of rows on which a code unit fires.")
    sparsity_weight: float = Field(1.0, gt=0, le=1000, description="Weight of the sparsity penalty.")
    contraction: Penalty = Field(0.0, description="Contractive: weight of the encoder's squared Jacobian.")
    l1: Penalty = Field(0.0, description="Penalty on the weights' absolute values.")
    l2: Penalty = Field(0.0, description="Penalty on the weights' squares.")
    binary_features: Features = Field((), description="On/off features: sigmoid output and cross-entropy.")
    learning_rate: LearningRate = 0.005
    batch_size: int = Field(64, ge=1, le=4096, description="Rows in one training step.")
    steps: int | None = Field(None, ge=0, le=10_000, description="Per block; by default one per 16 rows.")
    buffer_size: BufferSize = 512
    random_state: Seed = 0


class ConvAutoencoderOptions(Options):
    n_components: Count = Field(4, description="Size of a window's code.")
    window: int = Field(16, ge=4, le=4096, multiple_of=4, description="Rows in a window.")
    channels: int = Field(16, ge=1, le=1024, description="Filters in each convolution.")
    learning_rate: LearningRate = 0.005
    batch_size: int = Field(32, ge=1, le=4096, description="Windows in one training step.")
    steps: int | None = Field(None, ge=0, le=10_000, description="Per block; by default one per 16 rows.")
    buffer_size: int = Field(128, ge=1, le=1_000_000, description="Windows kept for replay.")
    random_state: Seed = 0


class SampledOptions(Options):
    n_components: Count = Field(2, description="Code size.")
    buffer_size: int = Field(2048, ge=2, le=1_000_000, description="Rows in the sample that is kept.")
    random_state: Seed = 0


class ICAOptions(SampledOptions):
    pass


class KernelPCAOptions(SampledOptions):
    gamma: float | None = Field(None, gt=0, le=1e12, description="RBF kernel's; by default 2 / features.")
    n_landmarks: int = Field(128, ge=2, le=4096, description="Rows that stand in for all the others.")


class CurvilinearOptions(SampledOptions):
    n_landmarks: int = Field(256, ge=2, le=4096, description="Points that stand in for all the rows.")


class CCAOptions(Options):
    n_components: Count = Field(1, description="Pairs of canonical variates; a code has twice as many.")
    left: Features = Field((), description="One group of features; by default those not in the other.")
    right: Features = Field((), description="The other group. With neither, the features are halved.")

    @model_validator(mode="after")
    def _groups_are_apart(self) -> Self:
        if repeated := [name for name, count in Counter(self.left + self.right).items() if count > 1]:
            raise ValueError(f'feature "{repeated[0]}" is listed twice in left and right')
        return self


class TSNEOptions(Options):
    perplexity: float = Field(30.0, ge=1, le=100, description="About how many neighbours a row heeds.")
    max_rows: int = Field(1000, ge=2, le=3000, description="More rows than this are sampled.")
    random_state: Seed = 0
