"""Every model's options, with their ranges. Imports neither scikit-learn nor torch."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from eigenstream.limits import MAX_FEATURES

Count = Annotated[int, Field(ge=1, le=MAX_FEATURES)]
Share = Annotated[float, Field(gt=0, lt=1)]
Penalty = Annotated[float, Field(ge=0, le=1000)]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="Seed of the model's random numbers.")]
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
    sparsity_weight: float = Field(0.1, gt=0, le=1000, description="Weight of the sparsity penalty.")
    contraction: Penalty = Field(0.0, description="Contractive: weight of the encoder's squared Jacobian.")
    l1: Penalty = Field(0.0, description="Penalty on the weights' absolute values.")
    l2: Penalty = Field(0.0, description="Penalty on the weights' squares.")
    binary_features: tuple[int, ...] | tuple[str, ...] = Field(
        (), max_length=MAX_FEATURES, description="On/off features: sigmoid output and cross-entropy."
    )
    learning_rate: float = Field(0.005, gt=0, le=1, description="Adam's step size.")
    batch_size: int = Field(64, ge=1, le=4096, description="Rows in one training step.")
    steps: int | None = Field(None, ge=0, le=10_000, description="Per block; by default one per 16 rows.")
    buffer_size: int = Field(512, ge=1, le=1_000_000, description="Rows kept for replay.")
    random_state: Seed = 0
