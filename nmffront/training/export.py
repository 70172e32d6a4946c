"""Between PyTorch networks and the ONNX graphs that model files hold."""

import io
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from nmffront.dsp.bands import BANDS

_SMALLEST_QUANTISED = 4096


def to_onnx(network: nn.Module, cues: int) -> bytes:
    """Export with the large matrices stored as int8. They are widened once, on loading, and run as float32."""
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.zeros(1, cues, 32, BANDS),),
            exported,  # type: ignore[arg-type]
            input_names=["cues"],
            output_names=["logits"],
            dynamic_axes={"cues": {2: "frames"}, "logits": {1: "frames"}},
            opset_version=17,
            do_constant_folding=False,  # keeps the parameters' names, for `load_weights`
            dynamo=False,
        )
    model = onnx.load_from_string(exported.getvalue())
    graph = model.graph
    for stored in list(graph.initializer):
        weight, name = numpy_helper.to_array(stored), stored.name
        if weight.ndim != 2 or weight.size < _SMALLEST_QUANTISED:
            continue
        scale = np.abs(weight).max(axis=1, keepdims=True) / 127 + np.float32(1e-12)
        graph.initializer.remove(stored)
        graph.initializer.append(numpy_helper.from_array(np.round(weight / scale).astype(np.int8), f"{name}.int8"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.wide", f"{name}.scale"], [name]))
        graph.node.insert(0, helper.make_node("Cast", [f"{name}.int8"], [f"{name}.wide"], to=onnx.TensorProto.FLOAT))
    return model.SerializeToString()


def load_weights(network: nn.Module, graph: bytes) -> None:
    """Fill a network from the graph that `to_onnx` made of one like it."""
    model = onnx.load_from_string(graph).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.initializer}
    for name in [name.removesuffix(".int8") for name in stored if name.endswith(".int8")]:
        stored[name] = stored[f"{name}.int8"] * stored[f"{name}.scale"]
    # The exporter stores equal parameters once.
    stored |= {n.output[0]: stored[n.input[0]] for n in model.node if n.op_type == "Identity" and n.input[0] in stored}
    network.load_state_dict({name: torch.tensor(stored[name]) for name in network.state_dict()})
