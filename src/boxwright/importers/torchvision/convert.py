"""From a torchvision state dict to a model folder.

Layers come in the same order in both, so they are copied in order, which also reads the older
key names of the published files. Only the class rows move: torchvision's background is first.
"""

import argparse
import logging
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.models.detection import SSD300_VGG16_Weights

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.spec_edits import override
from boxwright.core.specs import ModelSpec
from boxwright.importers.saving import save_import, unused_class
from boxwright.importers.torchvision.architectures import ARCHITECTURES, NORMALISATION, recognise
from boxwright.networks.build import build_network
from boxwright.networks.parts.copying import copy_in_order, under
from boxwright.networks.parts.predictors import ClassRows

log = logging.getLogger(__name__)

Weights = dict[str, Tensor]

_WRAPPERS = ("model", "state_dict", "model_state_dict")
_CLASS_SCORE = "roi_heads.box_predictor.cls_score."
_CLASS_BOXES = "roi_heads.box_predictor.bbox_pred."
_OBJECTNESS = "rpn.head.cls_logits."
# Our module, and the prefixes of the weights that fill it.
_TWO_STAGES: dict[str, tuple[str, ...]] = {
    "extractor": ("backbone.body.",),
    "neck": ("backbone.fpn.",),
    "rpn.head.window": ("rpn.head.conv.",),
    "rpn.head.classes": (_OBJECTNESS,),
    "rpn.head.boxes": ("rpn.head.bbox_pred.",),
    "second_stage.trunk": ("roi_heads.box_head.",),
    "second_stage.classes": (_CLASS_SCORE,),
    "second_stage.boxes": (_CLASS_BOXES,),
}
_SSD_HEAD = {
    "head.classes": ("head.classification_head.",),
    "head.boxes": ("head.regression_head.",),
}
_PLACES: dict[str, dict[str, tuple[str, ...]]] = {
    "ssd300_vgg16": {
        "extractor.norms": ("backbone.scale",),
        "extractor.convs": ("backbone.features.", "backbone.extra.0."),
        "neck": tuple(f"backbone.extra.{number}." for number in range(1, 5)),
        **_SSD_HEAD,
    },
    "ssdlite320_mobilenet_v3_large": {
        "extractor": ("backbone.features.",),
        "neck": ("backbone.extra.",),
        **_SSD_HEAD,
    },
}


def convert(
    path: Path, out: Path, arch: str | None, classes: Sequence[str] | None, norm_eps: float | None
) -> None:
    try:
        weights = _read(path)
        arch = recognise(weights, arch)
        spec = _spec(arch, weights, norm_eps)
        names = _class_names(_count_classes(arch, weights), classes)
        network = build_network(spec, len(names))
        _fill(network, _reshaped(weights), _PLACES.get(arch, _TWO_STAGES))
    except BoxwrightError as error:
        raise BoxwrightError(f"{path}: {error}") from None
    if arch in NORMALISATION:
        network.set_normalisation(*NORMALISATION[arch])
    save_import(network, spec, names, out, "torchvision", arch)


def _read(path: Path) -> Weights:
    try:
        # The reference training script stores its argparse settings beside the weights.
        with torch.serialization.safe_globals([argparse.Namespace]):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise BoxwrightError(
            "is not a file of plain weights, and nothing else is loaded as it could run code; "
            "save it with torch.save(model.state_dict(), path)"
        ) from None
    except Exception:  # a damaged archive fails in many ways
        raise BoxwrightError("is not a PyTorch weights file, or is cut short") from None
    if isinstance(content, Mapping):
        content = next((content[key] for key in _WRAPPERS if key in content), content)
    if not isinstance(content, Mapping) or not all(isinstance(v, Tensor) for v in content.values()):
        raise BoxwrightError("holds no state dict")
    # DataParallel, torch.compile and Lightning each put a name in front.
    first = next((str(key) for key in content if "backbone." in str(key)), "")
    prefix = first.partition("backbone.")[0]
    return {str(key).removeprefix(prefix): tensor.float() for key, tensor in content.items()}


def _spec(arch: str, weights: Weights, norm_eps: float | None) -> ModelSpec:
    extractor: dict[str, object] = {}
    if arch == "fasterrcnn_resnet50_fpn" and "backbone.body.bn1.num_batches_tracked" not in weights:
        extractor["norm_eps"] = 0.0
        if norm_eps is None:
            log.info(
                "Its batch norm is frozen, so eps is 0, as for the COCO weights and models "
                "fine-tuned from them. If it was trained from ImageNet, pass --norm-eps 1e-5."
            )
    if (final := weights.get("backbone.features.1.3.0.weight")) is not None:
        extractor["reduced_tail"] = len(final) < 960
    if norm_eps is not None:
        extractor["norm_eps"] = norm_eps
    return override(ARCHITECTURES[arch], {"extractor": extractor}, arch)


def _count_classes(arch: str, weights: Weights) -> int:
    """Without the background."""
    if arch not in _PLACES:
        return len(weights[f"{_CLASS_SCORE}weight"]) - 1
    classes, boxes = ([*under(weights, *prefixes).values()] for prefixes in _SSD_HEAD.values())
    if not (classes and boxes):
        raise BoxwrightError("has no SSD head")
    return 4 * len(classes[-1]) // len(boxes[-1]) - 1


def _class_names(count: int, given: Sequence[str] | None) -> tuple[str, ...]:
    coco = SSD300_VGG16_Weights.COCO_V1.meta["categories"][1:]
    if given is None and count != len(coco):
        log.warning("The file names no classes, so they go by number; name them with --classes")
        return tuple(str(number) for number in range(1, count + 1))
    names = coco if given is None else given[1:] if len(given) == count + 1 else given
    if len(names) != count:
        raise BoxwrightError(f"has {count} classes and the background, but {len(names)} are named")
    # COCO's ids have gaps, which torchvision keeps as classes that never fire.
    names = [unused_class(i) if name == "N/A" else name for i, name in enumerate(names, start=1)]
    if len(set(names)) != count:
        raise BoxwrightError("a class name is given twice")
    return tuple(names)


def _reshaped(weights: Weights) -> Weights:
    """With the tensors that have another form here put into it."""
    changed = {}
    for name, tensor in weights.items():
        if name.startswith(_CLASS_BOXES):
            tensor = tensor[4:]  # the background's box is never used
        elif name.startswith(_OBJECTNESS):
            # A sigmoid is a softmax against zero. Background goes first, like the other scores'.
            tensor = torch.stack([torch.zeros_like(tensor), tensor], dim=1).flatten(0, 1)
        changed[name.replace("scale_weight", "scale")] = tensor
    return changed


@torch.no_grad()
def _fill(network: nn.Module, weights: Weights, places: Mapping[str, tuple[str, ...]]) -> None:
    known = tuple(prefix for prefixes in places.values() for prefix in prefixes)
    if left := [name for name in weights if not name.startswith(known)]:
        raise BoxwrightError(
            f"has weights that this architecture has no place for: {some(left, 3)}"
        )
    for module, prefixes in places.items():
        copy_in_order(network.get_submodule(module), under(weights, *prefixes))
    for layer in network.modules():
        if isinstance(layer, ClassRows) and layer.background:
            for parameter in layer.parameters():
                rows = parameter.unflatten(0, (layer.anchors, -1))
                rows.copy_(rows.roll(-1, dims=1))
