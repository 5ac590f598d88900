"""Networks from specs and from model folders."""

from collections.abc import Collection, Sequence
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load

from boxwright.core.classes import COCO_NAME_OF_VOC, class_key, match_classes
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


def inherit(network: Network, classes: Sequence[str], folder: Path) -> dict[str, float]:
    """Start `network` from a saved model, keeping the rows of classes whose names match.

    Layers that the saved model lacks, or has in another shape, stay as they are. Returns the share
    of each part's weights that was inherited, in which the rows of new classes do not count.
    """
    source = load_network(folder)
    rows = _rows_of(classes, read_info(folder).classes)
    weights, modules = source.state_dict(), dict(source.named_modules())
    if isinstance(source, Ssd) and isinstance(network, FasterRcnn):
        # An SSD's head already knows where objects are.
        weights |= source.head.state_dict(prefix="rpn.head.")
    for name, layer in network.named_modules():
        if isinstance(layer, ClassRows) and not name.startswith("rpn."):  # its class is "object"
            old, own = modules.get(name), layer.state_dict(prefix=f"{name}.")
            if isinstance(old, ClassRows) and layer.fits(old):
                layer.copy_rows(old, rows)
                weights |= own
            else:
                weights = {key: tensor for key, tensor in weights.items() if key not in own}
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    fitting = {name: tensor for name, tensor in weights.items() if shapes.get(name) == tensor.shape}
    network.load_state_dict(fitting, strict=False)
    return _shares(network, fitting)


def _rows_of(classes: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """Each class's place in `known`, under its own name or else COCO's for it."""
    others = [COCO_NAME_OF_VOC.get(class_key(name), name) for name in classes]
    matched = match_classes([*classes, *others], known)
    return [
        matched.get(own, matched.get(other)) for own, other in zip(classes, others, strict=True)
    ]


def _shares(network: Network, names: Collection[str]) -> dict[str, float]:
    shares = {}
    for part, module in network.named_children():
        sizes = {name: weight.numel() for name, weight in module.named_parameters(prefix=part)}
        if sizes:
            taken = sum(size for name, size in sizes.items() if name in names)
            shares[part] = round(taken / sum(sizes.values()), 2)
    return shares
