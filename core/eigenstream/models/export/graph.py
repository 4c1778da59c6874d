"""A network as an ONNX graph, in float64: float32 cannot centre a large reading to the accuracy needed."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from eigenstream.models.export.networks import Network
from eigenstream.models.network import Layer

_OPSET, _IR_VERSION = 17, 8  # old enough for any runtime in use
_ACTIVATIONS = {"tanh": "Tanh", "relu": "Relu", "sigmoid": "Sigmoid"}


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operation: str, *inputs: str | NDArray[Any], name: str = "", **attributes: Any) -> str:
        """Add a node whose inputs are earlier nodes or constants, and return the name of its output."""
        name = name or f"{operation.lower()}_{len(self.nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operation, names, [name], **attributes))
        return name

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(
            numpy_helper.from_array(value if value.dtype == bool else value.astype(float), name)
        )
        return name

    def forward(self, layers: list[Layer], x: str) -> str:
        for layer in layers:
            x = self.add("Add", self.add("MatMul", x, layer.weights), layer.bias)
            if layer.activation in _ACTIVATIONS:
                x = self.add(_ACTIVATIONS[layer.activation], x)
        return x


def as_onnx(name: str, network: Network, about: dict[str, Any]) -> bytes:
    """Takes `rows`; gives `codes`, `reconstruction` and `error` (mean squared, in the features' own units)."""
    graph, width = _Graph(), len(network.mean)
    scaled = graph.add("Div", graph.add("Sub", "rows", network.mean), network.scale)
    graph.add("Identity", graph.forward(network.encoder, scaled), name="codes")
    outputs = graph.forward(network.decoder, "codes")
    if len(network.binary):
        is_binary = np.isin(np.arange(width), network.binary)
        outputs = graph.add("Where", is_binary, graph.add("Sigmoid", outputs), outputs)
    graph.add("Add", graph.add("Mul", outputs, network.scale), network.mean, name="reconstruction")
    difference = graph.add("Sub", "rows", "reconstruction")
    graph.add("ReduceMean", graph.add("Mul", difference, difference), name="error", axes=[1], keepdims=0)

    shapes = {
        "rows": [width],
        "codes": [len(network.encoder[-1].bias)],
        "reconstruction": [width],
        "error": [],
    }
    rows, *results = (
        helper.make_tensor_value_info(key, TensorProto.DOUBLE, ["n", *shapes[key]]) for key in shapes
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, [rows], results, graph.constants),
        producer_name="eigenstream",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    helper.set_model_props(model, {key: json.dumps(value) for key, value in about.items()})
    return bytes(model.SerializeToString())
