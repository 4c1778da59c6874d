"""Saved state as safetensors: arrays as tensors, and everything else as JSON metadata. No pickle."""

import json
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from eigenstream.errors import StateError
from eigenstream.formats.containers import has_more_containers

FORMAT_VERSION = 1

State = dict[str, Any]
"""Nested dicts and lists of arrays and JSON values."""

_METADATA_KEY = "eigenstream"  # a single key, because safetensors writes several in a random order
_MAX_CONTAINERS = 1_000_000  # a hundred for each feature of the widest stream
_TENSOR_KEY = "\0tensor"


def encode_state(kind: str, state: State) -> bytes:
    """Save a state losslessly. Equal states give equal bytes."""
    tensors: dict[str, NDArray[Any]] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A state cannot hold a {type(value).__name__}.")
        name = str(len(tensors))
        tensors[name] = np.asarray(value, order="C")  # safetensors scrambles a transposed array
        return {_TENSOR_KEY: name}

    document = {"format": FORMAT_VERSION, "kind": kind, "state": state}
    metadata = json.dumps(document, default=set_aside, separators=(",", ":"))
    return safetensors.numpy.save(tensors, {_METADATA_KEY: metadata})


def decode_state(kind: str, data: bytes) -> State:
    """Open what `encode_state` saved as this `kind`. Tuples come back as lists."""
    try:
        tensors = safetensors.numpy.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        metadata = header["__metadata__"][_METADATA_KEY]
        if has_more_containers(metadata.encode(), _MAX_CONTAINERS):
            raise ValueError("too many parts")
        document = json.loads(
            metadata,
            object_hook=lambda value: tensors[value[_TENSOR_KEY]].copy() if _TENSOR_KEY in value else value,
        )
        version, found_kind, state = int(document["format"]), document["kind"], dict(document["state"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise StateError(f"This is not an Eigenstream {kind}, or it is damaged.") from error
    if version > FORMAT_VERSION:
        raise StateError(
            f"This {kind} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Eigenstream."
        )
    if found_kind != kind:
        raise StateError(f"Expected a {kind}, got a {found_kind}.")
    return state
