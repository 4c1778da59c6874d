"""Networks as JSON and as C++ source. Numbers are written in full, so nothing is rounded."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream.models.export.networks import Network
from eigenstream.models.network import Layer

FORMAT_VERSION = 1


def as_json(networks: dict[str, Network], about: dict[str, Any]) -> str:
    models = {name: asdict(network) for name, network in networks.items()}
    return json.dumps({"format": FORMAT_VERSION, **about, "models": models}, default=np.ndarray.tolist) + "\n"


def as_cpp(networks: dict[str, Network], about: dict[str, Any]) -> str:
    """A header that builds each model for `eigenstream.hpp`, for devices with no JSON parser."""
    lines = [
        f"// Written by `eigenstream export` from a snapshot of {about['rows_learned']} rows.",
        "#pragma once",
        '#include "eigenstream.hpp"',
        "",
        "namespace eigenstream::exported {",
        f"inline constexpr const char* features[] = {{{', '.join(map(_string, about['features']))}}};",
    ]
    for name, network in networks.items():
        layers = [f"{{{', '.join(map(_layer, half))}}}" for half in (network.encoder, network.decoder)]
        arguments = [_numbers(network.mean), _numbers(network.scale), *layers, _numbers(network.binary)]
        lines += [
            "",
            f"inline Model {name}() {{",
            "  return Model(",
            "    " + ",\n    ".join(arguments) + ");",
            "}",
        ]
    return "\n".join([*lines, "}  // namespace eigenstream::exported", ""])


def _layer(layer: Layer) -> str:
    return f"Layer{{{_numbers(layer.weights)}, {_numbers(layer.bias)}, Activation::{layer.activation}}}"


def _numbers(array: NDArray[Any]) -> str:
    return f"{{{', '.join(map(repr, array.ravel().tolist()))}}}"


def _string(text: str) -> str:
    """Every byte that could end or bend the literal is escaped, so a feature's name stays text."""
    plain = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-.:/")
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in text.encode()) + '"'
