"""A DINOv2 checkpoint as an ONNX graph from one frame to its unit patch features.

It is written straight from the weights: an export would need torch, many seconds and a cache.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]
INPUT = "frame"
_RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own fused operators."""
_GELU_FLOOR, _STEPS_BELOW_ZERO = 0.17, 16
"""GELU is never below -0.17, so few of the 255 steps are kept for negative values."""
_TINY = 1e-12
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


class UnusualCheckpoint(Exception):
    """It is damaged, or a kind of DINOv2 that this graph doesn't describe."""


def dinov2(folder: Path, side: int, *, exact: bool) -> bytes:
    """For frames of `side` x `side` pixels. `exact` keeps the weights in float32."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        kind = config["model_type"], config["hidden_act"], config["qkv_bias"]
        if kind != ("dinov2", "gelu", True) or config["use_swiglu_ffn"] or "head_dim" in config:
            raise ValueError("its layers are of another kind")
        weights = safetensors.numpy.load_file(folder / "model.safetensors")
        return _Dinov2(config, weights, exact).model(side)
    except Exception as error:  # any value in the files may be missing or of the wrong kind
        raise UnusualCheckpoint from error


class _Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a value's name, "" for none, or a constant. Returns the result's name."""
        return self.add_many(operator, 1, *inputs, **attributes)[0]

    def add_many(self, operator: str, results: int, *inputs: Any, **attributes: Any) -> list[str]:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        outputs = [f"{operator}_{len(self._nodes)}_{number}" for number in range(results)]
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def serialized(self, side: int, output: str) -> bytes:
        frame = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, side, side, 3])
        features = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "dinov2", [frame], [features], self._constants)
        # Fixed versions, since onnx's newest are often ahead of the runtime's.
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._constants)}"
        array = np.asarray(value, np.int64 if isinstance(value, list) else None)
        self._constants.append(numpy_helper.from_array(array, name))
        return name


class _Dinov2(_Graph):
    def __init__(
        self, config: dict[str, Any], weights: dict[str, NDArray[Any]], exact: bool
    ) -> None:
        super().__init__()
        self._config, self._exact = config, exact
        self._width: int = config["hidden_size"]
        # A classifier's checkpoint has the prefix.
        self._weights = {name.removeprefix("dinov2."): one for name, one in weights.items()}

    def model(self, side: int) -> bytes:
        across = side // self._config["patch_size"]
        tokens = self._embedded(across)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            tokens = self.add("Add", tokens, self._attention(tokens, layer))
            tokens = self.add("Add", tokens, self._mlp(tokens, layer))
        tokens = self._layer_norm(tokens, *self._affine("layernorm", self._width))
        patches = self.add("Slice", tokens, [1], [1 + across**2], [1])
        return self.serialized(side, self.add("LpNormalization", patches))

    def _embedded(self, across: int) -> str:
        width, patch = self._width, self._config["patch_size"]
        pixels = self.add("Transpose", INPUT, perm=[0, 3, 1, 2])
        pixels = self.add("Cast", pixels, to=TensorProto.FLOAT)
        pixels = self.add("Sub", pixels, 255 * _IMAGENET_MEAN[:, None, None])
        pixels = self.add("Div", pixels, 255 * _IMAGENET_STD[:, None, None])
        kernel = self._affine("embeddings.patch_embeddings.projection", width, 3, patch, patch)
        grid = self.add("Conv", pixels, *kernel, strides=[patch, patch])

        trained = self._config["image_size"] // patch
        positions = self._weight("embeddings.position_embeddings", 1, 1 + trained**2, width)
        places = positions[0, 1:].T.reshape(1, width, trained, trained)
        resized = self.add("Resize", places, "", "", [1, width, across, across], mode="cubic")
        patches = self.add("Reshape", self.add("Add", grid, resized), [1, width, -1])
        first = self._weight("embeddings.cls_token", 1, 1, width) + positions[:, :1]
        return self.add("Concat", first, self.add("Transpose", patches, perm=[0, 2, 1]), axis=1)

    def _attention(self, tokens: str, layer: str) -> str:
        width, heads = self._width, self._config["num_attention_heads"]
        if width % heads:
            raise ValueError("its heads don't divide its width")
        names = (f"{layer}.attention.attention.{name}" for name in ("query", "key", "value"))
        weights, biases = zip(*(self._affine(name, width, width) for name in names), strict=True)
        joined = self._normed_linear(
            tokens, f"{layer}.norm1", np.concatenate(weights), np.concatenate(biases)
        )
        parts = self.add_many("Split", 3, joined, axis=-1)
        attended = self.add("MultiHeadAttention", *parts, num_heads=heads, domain=_RUNTIME)
        weight, bias = self._affine(f"{layer}.attention.output.dense", width, width)
        gain = self._weight(f"{layer}.layer_scale1.lambda1", width)
        return self._linear(attended, weight * gain[:, None], bias * gain)

    def _mlp(self, tokens: str, layer: str) -> str:
        width, wide = self._width, int(self._width * self._config["mlp_ratio"])
        widening = self._affine(f"{layer}.mlp.fc1", wide, width)
        widened = self._normed_linear(tokens, f"{layer}.norm2", *widening)
        active = self.add("Gelu", widened, domain=_RUNTIME)
        weight, bias = self._affine(f"{layer}.mlp.fc2", width, wide)
        gain = self._weight(f"{layer}.layer_scale2.lambda1", width)
        linear = self._linear if self._exact else self._linear_after_gelu
        return linear(active, weight * gain[:, None], bias * gain)

    def _normed_linear(self, tokens: str, norm: str, weight: Floats, bias: Floats) -> str:
        """The norm's gains differ widely. Shared evenly between the tokens and the weights, they
        cost the least in rounding."""
        gain, shift = self._affine(norm, self._width)
        # Not `weight @ shift`, which would wake BLAS's threads and leave them spinning.
        weight, bias = weight * gain, bias + (weight * shift).sum(axis=1)
        share = np.sqrt(np.linalg.norm(weight, axis=0) + _TINY)
        normed = self._layer_norm(tokens, share, np.zeros_like(share))
        return self._linear(normed, weight / share, bias)

    def _layer_norm(self, tokens: str, gain: Floats, shift: Floats) -> str:
        epsilon = float(self._config["layer_norm_eps"])
        return self.add("LayerNormalization", tokens, gain, shift, epsilon=epsilon)

    def _linear(self, tokens: str, weight: Floats, bias: Floats) -> str:
        if self._exact:
            return self.add("Add", self.add("MatMul", tokens, weight.T), bias)
        rounded, steps = rounded_rows(weight)
        return self.add(
            "DynamicQuantizeMatMul", tokens, rounded.T, steps, "", bias, domain=_RUNTIME
        )

    def _linear_after_gelu(self, tokens: str, weight: Floats, bias: Floats) -> str:
        """Each token has its own step: with one for all, DINOv2's few very large tokens would
        round the others away."""
        largest = self.add("ReduceMax", tokens, axes=[-1])
        step = self.add("Div", largest, np.float32(255 - _STEPS_BELOW_ZERO))
        step = self.add("Max", step, np.float32(_GELU_FLOOR / _STEPS_BELOW_ZERO))
        steps = self.add("Reshape", step, [-1])
        zero, one = np.uint8(_STEPS_BELOW_ZERO), np.float32(1)
        zeros = self.add("Expand", zero, self.add("Shape", steps))
        whole = self.add("QuantizeLinear", tokens, steps, zeros, axis=1)
        rounded, weight_steps = rounded_rows(weight)
        sums = self.add(
            "MatMulIntegerToFloat", whole, rounded.T, one, weight_steps, zero, domain=_RUNTIME
        )
        return self.add("Add", self.add("Mul", sums, step), bias)

    def _affine(self, name: str, *shape: int) -> tuple[Floats, Floats]:
        return self._weight(f"{name}.weight", *shape), self._weight(f"{name}.bias", shape[0])

    def _weight(self, name: str, *shape: int) -> Floats:
        if self._weights[name].shape != shape:
            raise ValueError(f"{name} has another shape than its config says")
        return self._weights[name].astype(np.float32, copy=False)


def rounded_rows(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """The weights in 8 bits, and each row's step.

    Without VNNI, x86 adds the products of two neighbouring weights in 16 bits, which saturate. So
    the sum of each pair must fit in 8 bits too: 255 x 128 is just within 16.
    """
    pairs = weight[:, :-1:2] + weight[:, 1::2]
    largest = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1))
    steps = np.maximum(largest, _TINY) / 127
    return (weight / steps[:, None]).round().astype(np.int8), steps
