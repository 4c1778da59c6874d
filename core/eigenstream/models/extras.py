"""The optional models of one stream, with their errors on rows that they had not yet learned."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.formats.state import State
from eigenstream.models.registry import OPTIONAL, ModelSettings, check_width, model_class

if TYPE_CHECKING:
    from eigenstream.models.base import Reducer

_QUALITY_HALF_LIFE = 1000  # rows
_BASELINE = "pca"


class ExtraModels:
    """Costs nothing until a model is turned on. One that fails says why in `problems`, and harms no other."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}
        self._features: list[str] = []
        self._models: dict[str, Reducer] = {}
        self._sums: dict[str, list[float]] = {}  # decayed: weight, the model's error, PCA's error

    def __bool__(self) -> bool:
        return bool(self._models)

    def configure(self, settings: ModelSettings, features: tuple[str, ...], half_life: float | None) -> None:
        """Call when any of these changes. A model starts afresh if its options or the features changed."""
        kept = self._models if list(features) == self._features else {}
        self._features, self._models, self.problems = list(features), {}, {}
        wanted = {}
        for name, options in settings.optional().items():
            try:
                check_width(options, len(features))
                wanted[name] = options.model_dump()
            except InputError as error:
                self.problems[name] = str(error)
        for name, params in (wanted | {_BASELINE: {"standardize": True}} if wanted else {}).items():
            self._models[name] = self._keep_or_start(name, params, kept.get(name), half_life)
        self._sums = {name: sums for name, sums in self._sums.items() if name in self.fitted}

    def _keep_or_start(
        self, name: str, params: State, model: Reducer | None, half_life: float | None
    ) -> Reducer:
        if model is None or any(getattr(model, key) != value for key, value in params.items()):
            model = model_class(name)(**params)
        model.half_life = half_life
        return model

    def learn(self, rows: Floats, weights: Floats | None = None) -> None:
        """Measure each model on a block of complete rows in their own units, and then have it learn them."""
        if not self._models or not len(rows):
            return
        with np.errstate(all="ignore"):
            self._measure(rows, np.ones(len(rows)) if weights is None else weights)
        for name, model in self._models.items():
            try:
                if not model.is_fitted:
                    model.name_features(self._features)
                model.learn(rows, weights)
                self.problems.pop(name, None)
            except ValueError as error:  # ours, or from a decomposition that did not converge
                if name != _BASELINE:
                    self.problems[name] = str(error)

    def _measure(self, rows: Floats, weights: Floats) -> None:
        pca = self._models[_BASELINE]
        if not pca.is_fitted:
            return
        scale, decay = pca.scale_, 2.0 ** (-len(rows) / _QUALITY_HALF_LIFE)
        squared_codes = np.square(pca.encode(rows))
        for name, model in self.fitted.items():
            error = np.square((rows - model.reconstruct_next(rows)) / scale).mean(axis=1)
            pca_error = squared_codes[:, model.n_components_ :].sum(axis=1) / len(scale)
            sums = decay * np.array(self._sums.get(name, 0.0)) + [
                weights.sum(),
                weights @ error,
                weights @ pca_error,
            ]
            if np.isfinite(sums).all() and sums[0] > 0:
                self._sums[name] = sums.tolist()

    @property
    def fitted(self) -> dict[str, Reducer]:
        return {name: model for name, model in self._models.items() if name != _BASELINE and model.is_fitted}

    @property
    def quality(self) -> dict[str, dict[str, Any]]:
        """Each model's recent mean squared error on standardised rows, beside PCA's at the same code size."""
        return {
            name: {
                "n_components": self._models[name].n_components_,
                "error": error / weight,
                "pca_error": pca / weight,
            }
            for name, (weight, error, pca) in self._sums.items()
        }

    @property
    def nbytes(self) -> int:
        return sum(model.nbytes for model in self._models.values())

    def get_state(self, training: bool = True) -> State:
        if not self._models and not self.problems:
            return {}
        models = self._models if training else self.fitted
        return {
            "features": self._features,
            "models": {name: model.get_state(training) for name, model in models.items()},
            "sums": {name: self._sums[name] for name in models if name in self._sums},
            "problems": dict(sorted(self.problems.items())),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Raises ValueError, KeyError or TypeError if it is unsound. `configure` it before it learns."""
        extras = cls()
        if not state:
            return extras
        extras._features = [str(name) for name in state["features"]]
        extras.problems = {str(name): str(problem) for name, problem in dict(state["problems"]).items()}
        for name, saved in dict(state["models"]).items():
            if name not in (*OPTIONAL, _BASELINE):
                raise ValueError(f'there is no model "{name}"')
            extras._models[name] = model = model_class(name).from_state(saved)
            if model.is_fitted and list(getattr(model, "feature_names_in_", ())) != extras._features:
                raise ValueError(f'model "{name}" has other features than its stream')
        for name, sums in dict(state["sums"]).items():
            weight, error, pca_error = extras._sums[name] = [float(number) for number in sums]
            if (
                name not in extras.fitted
                or weight <= 0
                or not np.isfinite([weight, error / weight, pca_error / weight]).all()
            ):
                raise ValueError(f'the quality of model "{name}" is not a number')
        return extras
