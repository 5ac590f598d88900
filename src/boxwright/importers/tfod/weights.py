"""Filling a network with TensorFlow's variables, so that every one is accounted for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.specs import FasterRcnnSpec, SsdSpec
from boxwright.importers.tfod.names import UNUSED, layer_names
from boxwright.importers.tfod.variables import Variables
from boxwright.networks.network import Network
from boxwright.networks.parts.predictors import ClassRows

# A layer's variables, in the order of our tensors.
_ORDER = (
    *("depthwise_weights", "depthwise_kernel", "weights", "kernel", "pointwise_kernel"),
    *("biases", "bias", "gamma", "beta", "moving_mean", "moving_variance"),
)


@torch.no_grad()
def fill(network: Network, spec: SsdSpec | FasterRcnnSpec, given: Variables, path: Path) -> None:
    names = iter(_in_order(layer_names(spec), given, path))
    for place, layer, target in _tensors(network):
        name = next(names, None)
        if name is None:
            raise BoxwrightError(f"{path}: has no variable for {place}")
        tensor = torch.tensor(given[name]())
        shape = list(tensor.shape)
        try:
            tensor = _rearranged(tensor, name, layer, is_box=".boxes" in place)
        except (RuntimeError, IndexError):
            tensor = torch.zeros(0)
        if tensor.shape != target.shape:
            raise BoxwrightError(
                f"{path}: {name} has the shape {shape}, which does not fit {place}; "
                "is the config this model's, and its num_classes right?"
            )
        if not tensor.isfinite().all():
            raise BoxwrightError(f"{path}: {name} holds values that are not finite")
        target.copy_(tensor)
    if left := list(names):
        raise BoxwrightError(f"{path}: the config has no place for {some(left, 3)}")


def _in_order(layers: list[str], given: Variables, path: Path) -> list[str]:
    by_layer, ordered = defaultdict(list), []
    for name in given:
        if not re.match(UNUSED, name):
            by_layer[name.rpartition("/")[0]].append(name)
    for layer in layers:
        pattern = re.compile(f"(^|/){layer}$")
        found = list(filter(pattern.search, by_layer))
        if len(found) != 1:
            shown = re.sub(r"\\[dw][+*]|\(.*?\)\?", "*", layer)
            problem = f"several layers like {shown}" if found else f"no variables for {shown}"
            raise BoxwrightError(f"{path}: has {problem}; is the config this model's?")
        kinds = {name.rpartition("/")[2]: name for name in by_layer.pop(found[0])}
        if "gamma" in kinds and (lacking := set(_ORDER[-4:]) - kinds.keys()):
            raise BoxwrightError(f"{path}: has no variable {found[0]}/{min(lacking)}")
        ordered += [kinds.pop(kind) for kind in _ORDER if kind in kinds]
        by_layer[""] += kinds.values()
    if left := [name for names in by_layer.values() for name in names]:
        raise BoxwrightError(f"{path}: the config has no place for {some(left, 3)}")
    return ordered


def _tensors(network: Network) -> Iterator[tuple[str, nn.Module, Tensor]]:
    for name, tensor in network.state_dict().items():
        if not name.startswith("pixel_") and tensor.is_floating_point():
            yield name, network.get_submodule(name.rpartition(".")[0]), tensor


def _rearranged(tensor: Tensor, name: str, layer: nn.Module, is_box: bool) -> Tensor:
    """From TensorFlow's layout of a kernel, of a box's code and of the classes to ours."""
    if "depthwise_" in name.rpartition("/")[2]:
        return tensor.permute(2, 3, 0, 1)
    if tensor.dim() > 1:
        tensor = tensor.permute(3, 2, 0, 1) if tensor.dim() == 4 else tensor.T
    if isinstance(layer, nn.BatchNorm2d):
        return tensor
    if is_box:  # y before x
        return tensor.reshape(-1, 2, *tensor.shape[1:]).flip(1).flatten(0, 1)
    if isinstance(layer, ClassRows):  # the background is first, even where a sigmoid ignores it
        rows: Tensor = tensor.unflatten(0, (layer.anchors, -1))
        return (rows.roll(-1, 1) if layer.background else rows[:, 1:]).flatten(0, 1)
    return tensor
