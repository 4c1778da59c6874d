"""PCA and the autoencoder as one kind of thing: scaling, then dense layers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from eigenstream.batch import Floats
from eigenstream.models.arrays import Indices
from eigenstream.models.autoencoder import Autoencoder
from eigenstream.models.network import Layer
from eigenstream.models.pca import IncrementalPCA


@dataclass(frozen=True)
class Network:
    """`codes = encoder((row - mean) / scale)` and `row = decoder(codes) * scale + mean`.

    The decoder's outputs at the positions in `binary` pass through a sigmoid first.
    """

    mean: Floats
    scale: Floats
    encoder: list[Layer]
    decoder: list[Layer]
    binary: Indices


def networks_of(models: Mapping[str, object]) -> dict[str, Network]:
    """The models that can be exported."""
    networks = {}
    for name, model in models.items():
        if isinstance(model, Autoencoder):
            networks[name] = Network(model.mean_, model.scale_, *model.layers_, model.binary_)
        elif isinstance(model, IncrementalPCA):
            encoder = Layer(model.components_.T, model.encode(model.mean_[None])[0], "linear")
            decoder = Layer(model.components_, np.zeros_like(model.mean_), "linear")
            networks[name] = Network(model.mean_, model.scale_, [encoder], [decoder], np.empty(0, np.intp))
    return networks
