"""A stream's autoencoder, which sees standardised rows and trains on a budget."""

from typing import Self

import numpy as np

from eigenstream.batch import Floats
from eigenstream.detection.part import Singles
from eigenstream.detection.settings import Settings
from eigenstream.errors import InputError
from eigenstream.formats.state import State
from eigenstream.models.autoencoder import Autoencoder
from eigenstream.models.registry import StreamAutoencoderOptions, check_width

_STEPS = 8  # a step costs as much as scoring a hundred rows


class Network:
    """Without a `model`, `problem` says why the operator's options gave none."""

    def __init__(self, model: Autoencoder | None = None, problem: str = "") -> None:
        self.model = model
        self.problem = problem

    def reconstruct(self, rows: Singles, mean: Floats, scale: Floats) -> Singles:
        assert self.model is not None
        rebuilt: Singles = self.model.reconstruct(self._inputs(rows, mean, scale))  # type: ignore[arg-type,assignment]
        if len(binary := self.model.binary_):
            rebuilt[..., binary] = (rebuilt[..., binary] - mean[binary]) / scale[binary]
        return rebuilt

    def _inputs(self, rows: Singles, mean: Floats, scale: Floats) -> Singles:
        """On/off features go in as 0 and 1."""
        if self.model is not None and len(binary := self.model.binary_):
            rows = rows.copy()
            rows[..., binary] = (mean[binary] + rows[..., binary] * scale[binary]).clip(0, 1)
        return rows

    def start(self, features: tuple[str, ...], settings: Settings) -> None:
        options = settings.models.autoencoder
        model = Autoencoder(**(options or StreamAutoencoderOptions()).model_dump(), standardize=False)
        try:
            if options is not None:
                check_width(options, len(features))
            model.name_features(features)
            model.steps = 0
            model.learn(np.zeros((1, len(features))))  # which finds options that do not fit
            self.model, self.problem = model, ""
        except InputError as error:
            self.problem = str(error)

    def train(self, rows: Singles, mean: Floats, scale: Floats, settings: Settings) -> None:
        if self.model is not None:
            steps = settings.models.autoencoder.steps if settings.models.autoencoder else None
            self.model.steps = _STEPS if steps is None else steps
            self.model.half_life = settings.half_life_rows
            self.model.learn(self._inputs(rows, mean, scale).astype(np.float64))

    @property
    def nbytes(self) -> int:
        return 0 if self.model is None else self.model.nbytes

    def get_state(self, training: bool) -> State:
        return {"model": self.model and self.model.get_state(training), "problem": self.problem}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Autoencoder.from_state(state["model"]) if state["model"] else None, str(state["problem"]))
