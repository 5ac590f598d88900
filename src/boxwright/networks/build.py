"""Networks from specs and from model folders."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from boxwright.core.classes import match_classes
from boxwright.core.errors import BoxwrightError
from boxwright.core.model_folder import WEIGHTS, read_info, read_model
from boxwright.core.specs import DeepBoxSpec, FastRcnnSpec, ModelSpec, SsdSpec
from boxwright.networks.deepbox import DeepBox
from boxwright.networks.extractors import Weights
from boxwright.networks.fast_rcnn import FastRcnn
from boxwright.networks.faster_rcnn import FasterRcnn
from boxwright.networks.network import Network
from boxwright.networks.parts.predictors import ClassRows
from boxwright.networks.ssd import Ssd


def build_network(spec: ModelSpec, classes: int, weights: Weights = "random") -> Network:
    if isinstance(spec, SsdSpec):
        return Ssd(spec, classes, weights)
    if isinstance(spec, FastRcnnSpec):
        return FastRcnn(spec, classes, weights)
    if isinstance(spec, DeepBoxSpec):
        return DeepBox(spec, weights)
    return FasterRcnn(spec, classes, weights)


def load_network(folder: Path) -> Network:
    """A saved model as a PyTorch module, in evaluation mode."""
    info, weights, _ = read_model(folder)
    network = build_network(info.spec, len(info.classes))
    try:
        network.load_state_dict(load(weights))
    except (SafetensorError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise BoxwrightError(f"{folder / WEIGHTS}: does not fit its model: {reason}") from None
    return network.eval()


def inherit(network: Network, classes: Sequence[str], folder: Path) -> None:
    """Start `network` from a saved model, keeping the rows of classes whose names match.

    Layers that the saved model lacks, or has in another shape, stay as they are.
    """
    source = load_network(folder)
    if isinstance(source, Ssd) and isinstance(network, FasterRcnn):
        # An SSD's head already knows where objects are.
        _copy_matching(network.rpn.head, source.head.state_dict())
    matched = match_classes(classes, read_info(folder).classes)
    weights, modules = source.state_dict(), dict(source.named_modules())
    for name, layer in network.named_modules():
        if isinstance(layer, ClassRows) and not name.startswith("rpn."):  # its class is "object"
            old = modules.get(name)
            if isinstance(old, ClassRows) and layer.fits(old):
                layer.copy_rows(old, [matched.get(label) for label in classes])
            weights |= layer.state_dict(prefix=f"{name}.")
    _copy_matching(network, weights)


def _copy_matching(module: nn.Module, weights: Mapping[str, Tensor]) -> None:
    shapes = {name: tensor.shape for name, tensor in module.state_dict().items()}
    fitting = {name: tensor for name, tensor in weights.items() if shapes.get(name) == tensor.shape}
    module.load_state_dict(fitting, strict=False)
