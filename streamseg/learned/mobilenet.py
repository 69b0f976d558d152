"""Builds the front of MobileNetV3-Large as an ONNX graph, from timm's weights."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# Per stage: its blocks, the first block's stride, and the activation.
_STAGES = ((1, 1, "Relu"), (2, 2, "Relu"), (3, 2, "Relu"), (4, 2, "HardSwish"), (2, 1, "HardSwish"))
_TAPPED = (1, 2, 4)  # the last stages at strides 4, 8 and 16
_NORM_EPSILON = 1e-5


def build(weights: Mapping[str, np.ndarray]) -> bytes:
    """The serialised model: normalised RGB (1, 3, H, W) in, three feature maps out."""
    graph = _Builder(weights)
    flow = graph.add("HardSwish", graph.convolve("image", "conv_stem", "bn1", stride=2))
    outputs = []
    for stage, (blocks, stride, activation) in enumerate(_STAGES):
        for block in range(blocks):
            flow = graph.block(flow, f"blocks.{stage}.{block}", 1 if block else stride, activation)
        if stage in _TAPPED:
            outputs.append(helper.make_tensor_value_info(flow, TensorProto.FLOAT, None))
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, "rows", "columns"])
    whole = helper.make_graph(graph.nodes, "mobilenetv3", [image], outputs, graph.constants)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(whole, opset_imports=opsets, ir_version=8).SerializeToString()


class _Builder:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights = weights
        self.nodes: list = []
        self.constants: list = []

    def add(self, operation: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{operation}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))  # type: ignore[arg-type]
        return output

    def block(self, flow: str, name: str, stride: int, activation: str) -> str:
        """An inverted residual. The very first block has no expansion."""
        entry, expands = flow, f"{name}.conv_pwl.weight" in self._weights
        norms = (f"{name}.bn{number}" for number in (1, 2, 3))
        if expands:
            flow = self.add(activation, self.convolve(flow, f"{name}.conv_pw", next(norms)))
        flow = self.add(activation, self.convolve(flow, f"{name}.conv_dw", next(norms), stride))
        if f"{name}.se.conv_reduce.weight" in self._weights:
            gate = self.convolve(self.add("GlobalAveragePool", flow), f"{name}.se.conv_reduce")
            gate = self.convolve(self.add("Relu", gate), f"{name}.se.conv_expand")
            flow = self.add("Mul", flow, self.add("HardSigmoid", gate, alpha=1 / 6, beta=0.5))
        projection = f"{name}.conv_pwl" if expands else f"{name}.conv_pw"
        flow = self.convolve(flow, projection, next(norms))
        channels_in = self._weights[f"{name}.conv_pw.weight"].shape[1]
        keeps_shape = stride == 1 and channels_in == len(self._weights[f"{projection}.weight"])
        return self.add("Add", flow, entry) if keeps_shape else flow

    def convolve(self, flow: str, name: str, norm: str | None = None, stride: int = 1) -> str:
        """A batch normalisation after it is folded into the kernel."""
        kernel = self._weights[f"{name}.weight"]
        if norm is None:
            bias = self._weights[f"{name}.bias"]
        else:
            gain, shift, mean, variance = (
                self._weights[f"{norm}.{part}"]
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            gain = gain / np.sqrt(variance + _NORM_EPSILON)
            kernel, bias = kernel * gain[:, None, None, None], shift - mean * gain
        groups = len(kernel) if name.endswith("_dw") else 1
        pads = [kernel.shape[2] // 2] * 4
        return self.add("Conv", flow, kernel, bias, strides=[stride] * 2, pads=pads, group=groups)

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name
