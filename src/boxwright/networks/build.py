"""Networks from specs and from model folders."""

from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from boxwright.core.classes import match_classes
from boxwright.core.errors import BoxwrightError
from boxwright.core.model_folder import WEIGHTS, read_info
from boxwright.core.specs import ModelSpec
from boxwright.networks.extractors import Weights
from boxwright.networks.network import Network
from boxwright.networks.parts.predictors import ClassRows
from boxwright.networks.ssd import Ssd


def build_network(spec: ModelSpec, classes: int, weights: Weights = "random") -> Network:
    return Ssd(spec, classes, weights)


def load_network(folder: Path) -> Network:
    """A saved model as a PyTorch module, in evaluation mode."""
    info = read_info(folder)
    network = build_network(info.spec, len(info.classes))
    try:
        network.load_state_dict(load_file(folder / WEIGHTS))
    except (SafetensorError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise BoxwrightError(f"{folder / WEIGHTS}: does not fit its model: {reason}") from None
    return network.eval()


def inherit(network: Network, classes: Sequence[str], folder: Path) -> list[str]:
    """Start `network` from a saved model, keeping the rows of classes whose names match.

    Returns the names of the tensors that had no counterpart and stay as they were.
    """
    source = load_network(folder)
    matched = match_classes(classes, read_info(folder).classes)
    rows = [matched.get(name) for name in classes]

    mine, theirs = network.state_dict(), source.state_dict()
    modules = dict(source.named_modules())
    for name, layer in network.named_modules():
        if isinstance(layer, ClassRows):
            old = modules.get(name)
            theirs = {key: value for key, value in theirs.items() if not key.startswith(f"{name}.")}
            if isinstance(old, ClassRows) and layer.fits(old):
                layer.copy_rows(old, rows)
                theirs |= layer.state_dict(prefix=f"{name}.")
    shared = {k: v for k, v in theirs.items() if k in mine and mine[k].shape == v.shape}
    return list(network.load_state_dict(shared, strict=False).missing_keys)
