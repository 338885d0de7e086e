"""A transformer's layers as an ONNX graph, built from the weights that its makers publish.

Text and picture encoders differ in how they make their first states, which NumPy does, and in where
they normalise. The layers, which are all of the work, run in ONNX Runtime's fused operators.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from weighup.errors import require_extra

_FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators
_OPSET, _IR_VERSION = 20, 9

#: A linear map's matrix, of shape (outputs, inputs), and its bias; or a norm's gain and bias.
Pair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Layer:
    """Self-attention and then a feed-forward network, each with a residual and a layer norm."""

    query: Pair
    key: Pair
    value: Pair
    attended: Pair
    attention_norm: Pair
    widened: Pair
    narrowed: Pair
    feed_forward_norm: Pair


def read_weights(path: Path, family: str) -> dict[str, np.ndarray]:
    """By name. A model that was saved with a head has its `family` before each name."""
    weights = require_extra("safetensors.numpy", "pretrained").load_file(path)
    return {
        name.removeprefix(f"{family}."): values.astype(np.float32, copy=False)
        for name, values in weights.items()
    }


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def pair(weights: dict[str, np.ndarray], name: str) -> Pair:
    """The weight and the bias of this name, which are taken out of `weights`."""
    return weights.pop(f"{name}.weight"), weights.pop(f"{name}.bias")


def normalised(states: np.ndarray, norm: Pair, epsilon: float) -> np.ndarray:
    """A layer norm over the last axis."""
    centred = states - states.mean(axis=-1, keepdims=True)
    variance = np.square(centred).mean(axis=-1, keepdims=True)
    return centred / np.sqrt(variance + epsilon) * norm[0] + norm[1]


def open_session(model: Any, weights: dict[str, np.ndarray] | None = None) -> Any:
    """A session of one thread. weighup's pool shares out the batches, which survives a fork."""
    # ONNX Runtime reports its use to its makers, unless it is told not to before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = require_extra("onnxruntime", "pretrained")
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    values = [runtime.OrtValue.ortvalue_from_numpy(each) for each in (weights or {}).values()]
    if weights:
        options.add_external_initializers(list(weights), values)
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class Transformer:
    """If it `norms_first`, a norm precedes each half of a layer (ViT), and else follows (BERT).

    A call gives the states after each of the layers `tapped`, counted from 1. If it `has_bias`,
    every layer adds the same bias to its attention scores.
    """

    def __init__(
        self,
        layers: list[Layer],
        heads: int,
        epsilon: float,
        tapped: list[int],
        *,
        norms_first: bool = False,
        has_bias: bool = False,
    ) -> None:
        graph = _Graph(heads, epsilon, has_bias)
        states = ["states"]
        for layer in layers:
            add_layer = graph.norm_first_layer if norms_first else graph.norm_last_layer
            states.append(add_layer(states[-1], layer))
        self._outputs = [states[depth] for depth in tapped]
        self._session = open_session(graph.serialised(self._outputs), graph.weights)

    def __call__(self, states: np.ndarray, bias: np.ndarray | None = None) -> list[np.ndarray]:
        """From unpadded `states` (items, tokens, width), and a `bias` (heads, tokens, tokens)."""
        inputs = {"states": np.ascontiguousarray(states, np.float32)}
        if bias is not None:
            inputs["bias"] = np.ascontiguousarray(bias[None], np.float32)
        return self._session.run(self._outputs, inputs)


class _Graph:
    """Each method adds operators, and returns the name of their result."""

    def __init__(self, heads: int, epsilon: float, has_bias: bool) -> None:
        self.onnx = require_extra("onnx", "pretrained")
        self.heads = heads
        self.epsilon = epsilon
        self.has_bias = has_bias
        self.nodes: list[Any] = []
        self.weights: dict[str, np.ndarray] = {}

    def norm_first_layer(self, x: str, layer: Layer) -> str:
        x = self._node("Add", x, self._attention(self._norm(x, layer.attention_norm), layer))
        change = self._feed_forward(self._norm(x, layer.feed_forward_norm), layer)
        return self._node("Add", x, change)

    def norm_last_layer(self, x: str, layer: Layer) -> str:
        x = self._norm(self._node("Add", x, self._attention(x, layer)), layer.attention_norm)
        x = self._node("Add", x, self._feed_forward(x, layer))
        return self._norm(x, layer.feed_forward_norm)

    def _attention(self, x: str, layer: Layer) -> str:
        parts = [self._linear(x, each) for each in (layer.query, layer.key, layer.value)]
        if self.has_bias:
            parts += ["", "", "bias"]  # after two optional inputs that are left out
        mixed = self._node("MultiHeadAttention", *parts, domain=_FUSED, num_heads=self.heads)
        return self._linear(mixed, layer.attended)

    def _feed_forward(self, x: str, layer: Layer) -> str:
        return self._linear(self._node("Gelu", self._linear(x, layer.widened)), layer.narrowed)

    def _linear(self, x: str, linear: Pair) -> str:
        matrix, bias = linear
        product = self._node("MatMul", x, self._weight(matrix.T))
        return self._node("Add", product, self._weight(bias))

    def _norm(self, x: str, norm: Pair) -> str:
        return self._node("LayerNormalization", x, *map(self._weight, norm), epsilon=self.epsilon)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"result{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _weight(self, values: np.ndarray) -> str:
        name = f"weight{len(self.weights)}"
        self.weights[name] = np.ascontiguousarray(values, np.float32)
        return name

    def serialised(self, outputs: list[str]) -> bytes:
        """The graph without its weights' values, which the session is given as they are."""
        helper, tensor = self.onnx.helper, self.onnx.TensorProto
        placeholders = []
        for name, values in self.weights.items():
            placeholder = tensor(name=name, data_type=tensor.FLOAT, dims=values.shape)
            placeholder.data_location = tensor.EXTERNAL
            placeholder.external_data.add(key="location", value="memory")
            placeholders.append(placeholder)
        width = len(self.weights["weight1"])  # the first bias

        def declared(name: str, *shape: int | str) -> Any:
            return helper.make_tensor_value_info(name, tensor.FLOAT, shape)

        inputs = [declared("states", "items", "tokens", width)]
        if self.has_bias:
            inputs.append(declared("bias", 1, self.heads, "tokens", "tokens"))
        results = [declared(name, "items", "tokens", width) for name in outputs]
        graph = helper.make_graph(self.nodes, "layers", inputs, results, placeholders)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString()
