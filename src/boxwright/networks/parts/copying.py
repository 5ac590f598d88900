"""Copying weights between networks that have the same layers under other names."""

from collections.abc import Mapping
from itertools import islice

import torch
from torch import Tensor, nn

from boxwright.core.errors import BoxwrightError


@torch.no_grad()
def copy_in_order(module: nn.Module, source: Mapping[str, Tensor]) -> None:
    """Fill `module` from `source`, first to first. Every tensor of both must find its like."""
    mine, theirs = (
        [(name, tensor) for name, tensor in weights.items() if "num_batches_tracked" not in name]
        for weights in (module.state_dict(), source)
    )
    for (my_name, target), (name, tensor) in zip(mine, theirs, strict=False):
        kind = my_name.rpartition(".")[2]
        if tensor.shape != target.shape or not name.endswith(kind):
            raise BoxwrightError(
                f"{name} has the shape {list(tensor.shape)}, "
                f"where a {kind} of shape {list(target.shape)} belongs"
            )
        target.copy_(tensor)
    if len(theirs) > len(mine):
        raise BoxwrightError(f"{theirs[len(mine)][0]} has no place in this architecture")
    if len(theirs) < len(mine):
        raise BoxwrightError(f"there are no weights for {mine[len(theirs)][0]}")


def copy_first(module: nn.Module, source: Mapping[str, Tensor]) -> None:
    """The same, for a module that is the first layers of `source`."""
    copy_in_order(module, dict(islice(source.items(), len(module.state_dict()))))


def under(weights: Mapping[str, Tensor], *prefixes: str) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in weights.items() if name.startswith(prefixes)}
