"""Named specs, and the ways to derive a spec from one."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from boxwright.core import specs as s
from boxwright.core.errors import BoxwrightError
from boxwright.core.files import read_text

DEFAULT = "ssd"


def default_boxes(
    sizes: Sequence[float], counts: Sequence[int], steps: Sequence[float]
) -> s.AnchorSpec:
    """SSD's anchors: per map two squares, then ratios 2, 1/2, 3 and 1/3, up to its count."""
    shapes = []
    for size, larger, count in zip(sizes, sizes[1:], counts, strict=False):
        between = math.sqrt(size * larger)
        cell = [(size, size), (between, between)]
        for root in (math.sqrt(2), math.sqrt(3)):
            cell += [(size * root, size / root), (size / root, size * root)]
        shapes.append(tuple(cell[:count]))
    return s.AnchorSpec(tuple(shapes), tuple(steps))


def _paper_ssd(side: int, extras: Sequence[s.ExtraLayer], anchors: s.AnchorSpec) -> s.SsdSpec:
    return s.SsdSpec(
        input=s.InputSpec((side, side)),
        extractor=s.VggSpec(),
        neck=s.ExtrasSpec(tuple(extras)),
        head=s.ConvHeadSpec(),
        anchors=anchors,
        coder=s.OffsetCoderSpec(),
        loss=s.MultiboxLossSpec(),
        output=s.OutputSpec(0.01, 0.45, max_detections=200, candidates_per_class=400),
        training=s.TrainingSpec(
            batch_size=4,
            learning_rate=3e-4,
            extractor_learning_rate=5e-5,
            frozen_stride=2,
            augment=s.AugmentSpec("ssd"),
        ),
    )


PRESETS: dict[str, s.ModelSpec] = {
    "ssd": s.SsdSpec(
        input=s.InputSpec((320, 320)),
        extractor=s.TimmSpec("mobilenetv3_large_100.ra_in1k"),
        neck=s.LightPyramidSpec(),
        head=s.TowerHeadSpec(),
        anchors=s.AnchorSpec((((32, 32),), ((64, 64),), ((128, 128),))),
        coder=s.DistanceCoderSpec(),
        loss=s.QualityLossSpec(),
        training=s.TrainingSpec(
            optimizer="muon", extractor_learning_rate=4e-4, frozen_stride=8, frozen_norm=True
        ),
    ),
    "ssd300-vgg16": _paper_ssd(
        300,
        [s.ExtraLayer(512), s.ExtraLayer(256), *[s.ExtraLayer(256, stride=1, padding=0)] * 2],
        default_boxes(
            sizes=(30, 60, 111, 162, 213, 264, 315),
            counts=(4, 6, 6, 6, 4, 4),
            steps=(8, 16, 32, 64, 100, 300),
        ),
    ),
    "ssd512-vgg16": _paper_ssd(
        512,
        [s.ExtraLayer(512), *[s.ExtraLayer(256)] * 3, s.ExtraLayer(256, kernel=4, stride=1)],
        default_boxes(
            sizes=(35.84, 76.8, 153.6, 230.4, 307.2, 384, 460.8, 537.6),
            counts=(4, 6, 6, 6, 6, 4, 4),
            steps=(8, 16, 32, 64, 128, 256, 512),
        ),
    ),
}
DESCRIPTIONS = {
    "ssd": "the default: MobileNetV3 and a light pyramid, tuned for a CPU",
    "ssd300-vgg16": "the SSD paper's, with 8732 default boxes",
    "ssd512-vgg16": "the SSD paper's, with 24564 default boxes",
    "ssd:TIMM_NAME": "ssd on any timm network",
}
_RECIPES = ("ssd",)


def preset(name: str) -> s.ModelSpec | None:
    """The spec called `name` or `RECIPE:TIMM_NAME`, if there is one."""
    recipe, _, network = name.partition(":")
    if recipe in _RECIPES and network:
        return override(PRESETS[recipe], {"extractor": {"name": network}}, name)
    return PRESETS.get(name)


def read_spec_file(path: Path) -> tuple[str, dict[str, Any]]:
    """The model that a TOML spec file starts from, and the fields that it changes."""
    try:
        changes = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BoxwrightError(f"{path}: not a TOML spec file: {error}") from None
    return str(changes.pop("base", DEFAULT)), changes


def override(spec: s.ModelSpec, changes: Mapping[str, Any], source: object) -> s.ModelSpec:
    """`spec` with nested `changes` applied and checked. `source` is named in errors."""
    try:
        changed: s.ModelSpec = msgspec.convert(
            _merge(msgspec.to_builtins(spec), changes), s.ModelSpec
        )
    except msgspec.ValidationError as error:
        raise BoxwrightError(f"{source}: {error}") from None
    return changed


def resized(spec: s.ModelSpec, side: int) -> s.ModelSpec:
    """`spec` for another input size. Anchors keep their size in pixels, as the weights expect."""
    changes: dict[str, Any] = {"input": {"size": (side, side)}}
    if (side, side) != spec.input.size:
        changes["anchors"] = {"steps": "even"}
    return override(spec, changes, f"size {side}")


def _merge(base: Any, changes: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    if base.keys() >= {"kind"} and changes.get("kind", base["kind"]) != base["kind"]:
        return changes  # another kind of part has other fields
    return {**base, **{key: _merge(base.get(key), value) for key, value in changes.items()}}
