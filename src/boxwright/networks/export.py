"""A network as a weights file and an ONNX graph that points into it.

The graph holds no weights, so one export serves every checkpoint of a run.
"""

import io
import json
import warnings

import onnx
import safetensors.torch
import torch
from torch import Tensor, nn

from boxwright.core.errors import BoxwrightError
from boxwright.core.model_folder import WEIGHTS
from boxwright.core.specs import ModelSpec
from boxwright.networks.network import Network
from boxwright.networks.parts.nms import Limits

_OPSET = 17


class _Detect(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        count = len(Limits._fields)
        return tuple(self.network.detect(image, Limits(*inputs[:count]), *inputs[count:]))


def export_weights(network: Network) -> bytes:
    """The content of `weights.safetensors`. Its layout depends only on names and shapes."""
    return safetensors.torch.save(
        {k: v.cpu().contiguous() for k, v in network.state_dict().items()}
    )


def export_graph(network: Network, spec: ModelSpec) -> bytes:
    """The content of `model.onnx`, for any weights of this network."""
    buffer = io.BytesIO()
    image = torch.zeros(1, 3, *spec.input.size)
    # No score passes 1, so the trace spends no time on each class's NMS.
    limits = Limits.of(spec.output)._replace(score_floor=torch.ones(1))
    inputs = {"image": image, **limits._asdict(), **network.extra_inputs()}
    varying = {name: {0: f"{name}_count"} for name in network.outputs}
    varying |= {name: {0: "given"} for name, example in inputs.items() if example.dim() == 2}
    if spec.input.keep_aspect:
        varying["image"] = {2: "height", 3: "width"}
    # The tracing exporter takes a tenth of the time of its successor, and warns at length.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        try:
            torch.onnx.export(
                _Detect(network).eval(),
                tuple(inputs.values()),
                buffer,  # type: ignore[arg-type]
                dynamo=False,
                opset_version=_OPSET,
                export_params=False,
                keep_initializers_as_inputs=True,  # or weights that are equal now would be merged
                do_constant_folding=False,
                input_names=list(inputs),
                output_names=list(network.outputs),
                dynamic_axes=varying,
            )
        except (RuntimeError, AssertionError) as error:
            height, width = spec.input.size
            reason = str(error).strip().partition("\n")[0]
            raise BoxwrightError(
                f"this network cannot be compiled for a {width}×{height} input: {reason}"
            ) from None
    model = onnx.load_from_string(buffer.getvalue())
    _point_into_weights(model.graph, network)
    graph: bytes = model.SerializeToString()
    return graph


def _point_into_weights(graph: onnx.GraphProto, network: Network) -> None:
    """Turn the weights, which were exported as inputs, into references to the weights file."""
    content = export_weights(network)
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    unsaved = dict(network.named_buffers())
    real_inputs = sum(not value.name.startswith("network.") for value in graph.input)
    for value in graph.input[real_inputs:]:
        name = value.name.removeprefix("network.")
        if name not in header:  # a table that the module computes for itself
            array = unsaved[name].numpy()
            graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
            continue
        first, last = header[name]["data_offsets"]
        tensor = graph.initializer.add(
            name=value.name,
            data_type=value.type.tensor_type.elem_type,
            dims=header[name]["shape"],
            data_location=onnx.TensorProto.EXTERNAL,
        )
        for key, text in (
            ("location", WEIGHTS),
            ("offset", start + first),
            ("length", last - first),
        ):
            tensor.external_data.add(key=key, value=str(text))
    del graph.input[real_inputs:]
