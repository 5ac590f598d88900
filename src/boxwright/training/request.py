"""What the user asked `train` for, and the spec and starting weights that follow from it."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from boxwright.core import presets
from boxwright.core.errors import BoxwrightError
from boxwright.core.files import StrPath
from boxwright.core.model_folder import EMBEDDED_MODELS, INFO, read_info
from boxwright.core.spec_edits import override, read_spec_file, resized
from boxwright.core.specs import CaffeNetSpec, DeepBoxSpec, ModelSpec, SsdSpec, TfMobileNetSpec
from boxwright.detection.tiling import check_tile
from boxwright.engine.runtime import check_device
from boxwright.importers.tfod.config import is_config, read_pipeline
from boxwright.models import find_model

log = logging.getLogger(__name__)

DEFAULT_MINUTES = 5.0
_RESIZED = ("ssd", "faster-rcnn", "ssd-coco", "ssd-voc")


@dataclass(frozen=True)
class Start:
    spec: ModelSpec
    parent: Path | None
    """The model folder to fine-tune, if any."""
    weights: Literal["imagenet", "random"] | Path
    """The extractor's weights, where there is no parent."""
    tile: int | None
    may_resize: bool
    """Whether the input's size is free to follow the data's."""
    training: dict[str, Any]
    """The training settings that the user gave."""

    @property
    def from_base(self) -> bool:
        """Whether it is an SSD that starts from the base model, under either of its names."""
        embedded = self.parent is not None and self.parent.parent == EMBEDDED_MODELS
        return embedded and isinstance(self.spec, SsdSpec)

    def __str__(self) -> str:
        if self.parent:
            return self.parent.resolve().name
        return self.weights.name if isinstance(self.weights, Path) else f"{self.weights} weights"


@dataclass(frozen=True)
class Request:
    out: Path
    model: StrPath | None
    weights: StrPath | None
    minutes: float | None
    epochs: int | None
    size: int | None
    flip: bool
    seed: int | None
    resume: bool
    overwrite: bool
    tile: int | None
    device: str

    def __post_init__(self) -> None:
        if self.minutes is not None and self.epochs is not None:
            raise BoxwrightError("give --minutes or --epochs, not both")
        for name, value in (("minutes", self.minutes), ("epochs", self.epochs)):
            if value is not None and not 0 < value < math.inf:
                raise BoxwrightError(f"--{name} must be above 0, not {value}")
        if self.seed is not None and self.seed < 0:
            raise BoxwrightError(f"--seed must be 0 or more, not {self.seed}")
        check_tile(self.tile)
        check_device(self.device)
        if self.resume and self.overwrite:
            raise BoxwrightError("give --resume or --overwrite, not both")

    def start(self) -> Start:
        name = str(self.model or presets.DEFAULT)
        changes: dict[str, Any] = {}
        spec: ModelSpec | None = None
        if is_config(Path(name)):
            pipeline = read_pipeline(Path(name))
            spec, changes = pipeline.spec, {"training": pipeline.training}
            log.info("Settings of %s that are not taken over: %s", name, ", ".join(pipeline.left))
        elif Path(name).is_file():
            base, changes = read_spec_file(Path(name))
            beside = Path(name).parent / (base or presets.DEFAULT)
            name = str(beside) if base and (beside / INFO).is_file() else base or presets.DEFAULT
        # A preset's name means the preset, even beside a folder of that name: write ./ssd for that.
        spec, parent = spec or presets.preset(name), None
        tile, may_resize = self.tile, name.partition(":")[0] in _RESIZED
        may_resize &= self.size is None and "input" not in changes
        if spec is None:
            parent = find_model(name)
            spec = (info := read_info(parent)).spec
            tile = info.tile if tile is None else tile
            if self.weights:
                raise BoxwrightError(f"--weights is for presets; {name} has weights of its own")
            if "extractor" in changes:
                raise BoxwrightError(
                    f"{self.model}: cannot change the extractor of a trained model"
                )

        spec = override(spec, changes, self.model)
        if self.size is not None:
            spec = resized(spec, self.size)
        if not self.flip:
            spec = override(spec, {"training": {"augment": {"flip": False}}}, "--no-flip")

        if tile and isinstance(spec, DeepBoxSpec):
            raise BoxwrightError("--tile is for detectors, not for a DeepBox")
        weights: Literal["imagenet", "random"] | Path = "imagenet"
        if self.weights == "random" or not (self.weights or parent or _has_classifier(spec)):
            nothing_frozen = {"training": {"frozen_stride": 0, "frozen_norm": False}}
            spec, weights = override(spec, nothing_frozen, "--weights"), "random"
        elif self.weights:
            weights = weights if self.weights == "imagenet" else Path(self.weights)
        else:
            parent = parent or _embedded_like(spec)
            weights = "random" if parent else weights
        return Start(spec, parent, weights, tile or None, may_resize, changes.get("training", {}))


def _embedded_like(spec: ModelSpec) -> Path | None:
    """The embedded model with the same extractor, whose later layers save minutes of training."""
    folders = (info.parent for info in sorted(EMBEDDED_MODELS.glob(f"*/{INFO}")))
    return next((f for f in folders if read_info(f).spec.extractor == spec.extractor), None)


def _has_classifier(spec: ModelSpec) -> bool:
    """Whether any ImageNet weights fit the extractor."""
    if isinstance(spec.extractor, TfMobileNetSpec):
        return spec.extractor.depth_multiplier == 1
    return not isinstance(spec.extractor, CaffeNetSpec)
