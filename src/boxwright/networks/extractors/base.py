"""The contract between feature extractors and meta-architectures."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

import timm
from torch import Tensor, nn

from boxwright.core.errors import BoxwrightError

Weights = Literal["imagenet", "random"] | Path
"""Where an extractor's first weights come from: the hub, nowhere, or a local file."""

# timm warns that the classifier's weights go unused, which is the point of an extractor.
logging.getLogger("timm.models._builder").addFilter(
    lambda record: not record.getMessage().startswith("Unexpected keys")
)


class Trunk(nn.Module):
    """The second stage's body: from R×C×S×S crops to R feature vectors."""

    features: int
    pretrained = True


class Extractor(nn.Module):
    """Turns normalised B×3×H×W pictures into feature maps, finest first."""

    channels: tuple[int, ...]
    strides: tuple[int, ...]
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    """What the weights expect to be subtracted from, then to divide, RGB from 0 to 1."""

    def make_trunk(self, crop_size: int, weights: Weights) -> Trunk:
        """The rest of the classifier that this extractor was cut from, where that is offered."""
        raise BoxwrightError("this extractor offers no trunk; give second_stage.trunk its widths")

    def forward(self, images: Tensor) -> list[Tensor]:
        raise NotImplementedError


def check_layers(layers: Sequence[str], known: Collection[str]) -> None:
    if list(layers) != [name for name in known if name in layers]:
        raise BoxwrightError(f"extractor.layers must be, in order, among {', '.join(known)}")


def set_norm_eps(module: nn.Module, eps: float) -> None:
    for norm in module.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.eps = eps


def create_timm_model(name: str, weights: Weights, **options: Any) -> Any:
    """`timm.create_model`, with its failures explained."""
    if not timm.is_model(name):
        close = timm.list_models(f"{name[:6]}*")[:5]
        hint = f"; similar names are {', '.join(close)}" if close else ""
        raise BoxwrightError(f"timm has no network called {name}{hint}")
    if isinstance(weights, Path):
        if not weights.is_file():
            raise BoxwrightError(f"{weights}: no such weights file")
        options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
    try:
        return timm.create_model(name, pretrained=weights != "random", **options)
    except Exception as error:  # the hub, the file formats and timm each raise their own kinds
        reason = " ".join(str(error).split())[:300]
        hint = " Offline, pass its weights file as --weights." if weights == "imagenet" else ""
        raise BoxwrightError(
            f"cannot build {name} with {weights} weights: {reason}{hint}"
        ) from None
