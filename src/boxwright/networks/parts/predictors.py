"""Output layers that know which of their rows belong to which class."""

import math
from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn

Layer = TypeVar("Layer", bound=nn.Module)

_PRIOR = 0.01  # an untrained model's score for every class, so that background starts cheap


class ClassRows(nn.Module):
    """A layer whose rows are ordered by anchor, then class, with any background last."""

    weight: Tensor
    bias: Tensor | None
    anchors: int
    background: bool

    @torch.no_grad()
    def start_as_background(self, classes: int) -> None:
        assert self.bias is not None
        nn.init.normal_(self.weight, std=0.01)
        self.bias.zero_().view(self.anchors, -1)[:, :classes] = math.log(_PRIOR / (1 - _PRIOR))

    def fits(self, other: "ClassRows") -> bool:
        """Whether the two differ in nothing but their classes."""
        same_input = self.weight.shape[1:] == other.weight.shape[1:]
        return same_input and (self.anchors, self.background) == (other.anchors, other.background)

    @torch.no_grad()
    def copy_rows(self, source: "ClassRows", rows: Sequence[int | None]) -> None:
        """Give class i the weights of the source's class `rows[i]`, unless that is None."""
        pairs = [(new, old) for new, old in enumerate(rows) if old is not None]
        if self.background:
            pairs.append((-1, -1))
        assert self.bias is not None and source.bias is not None
        for mine, theirs in ((self.weight, source.weight), (self.bias, source.bias)):
            mine = mine.unflatten(0, (self.anchors, len(rows) + self.background, -1))
            theirs = theirs.unflatten(0, (self.anchors, -1, mine.shape[2]))
            for new, old in pairs:
                mine[:, new] = theirs[:, old]


class ClassConv(nn.Conv2d, ClassRows):
    def __init__(
        self, channels: int, kernel: int, anchors: int, classes: int, background: bool
    ) -> None:
        super().__init__(channels, anchors * (classes + background), kernel, padding=kernel // 2)
        self.anchors, self.background = anchors, background
        self.start_as_background(classes)


class ClassLinear(nn.Linear, ClassRows):  # type: ignore[misc]
    def __init__(self, features: int, classes: int, background: bool, values: int = 1) -> None:
        super().__init__(features, (classes + background) * values)
        self.anchors, self.background = 1, background
        self.start_as_background(classes)


def zeroed(layer: Layer) -> Layer:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def per_anchor(output: Tensor, anchors: int) -> Tensor:
    """B×(A·V)×H×W to B×(H·W·A)×V, the order of `tile_anchors`."""
    values = int(output.shape[1]) // anchors
    return output.permute(0, 2, 3, 1).reshape(int(output.shape[0]), -1, values).float()
