"""What the user asked `train` for, and the spec and starting weights that follow from it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from boxwright.core import presets
from boxwright.core.errors import BoxwrightError
from boxwright.core.files import StrPath
from boxwright.core.model_folder import EMBEDDED, INFO, read_info
from boxwright.core.spec_edits import override, read_spec_file, resized
from boxwright.core.specs import ModelSpec
from boxwright.models import find_model

DEFAULT_MINUTES = 5.0


@dataclass(frozen=True)
class Start:
    spec: ModelSpec
    parent: Path | None
    """The model folder to fine-tune, if any."""
    weights: Literal["imagenet", "random"] | Path
    """The extractor's weights, where there is no parent."""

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

    def __post_init__(self) -> None:
        if self.minutes is not None and self.epochs is not None:
            raise BoxwrightError("give --minutes or --epochs, not both")
        for name, value in (("minutes", self.minutes), ("epochs", self.epochs)):
            if value is not None and not 0 < value < math.inf:
                raise BoxwrightError(f"--{name} must be above 0, not {value}")
        if self.seed is not None and self.seed < 0:
            raise BoxwrightError(f"--seed must be 0 or more, not {self.seed}")
        if self.resume and self.overwrite:
            raise BoxwrightError("give --resume or --overwrite, not both")

    def start(self) -> Start:
        name = str(self.model or presets.DEFAULT)
        changes: dict[str, Any] = {}
        if Path(name).is_file():
            base, changes = read_spec_file(Path(name))
            beside = Path(name).parent / (base or presets.DEFAULT)
            name = str(beside) if base and (beside / INFO).is_file() else base or presets.DEFAULT
        # A preset's name means the preset, even beside a folder of that name: write ./ssd for that.
        spec, parent = presets.preset(name), None
        if spec is None:
            parent = find_model(name)
            spec = read_info(parent).spec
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

        if self.weights == "random":
            nothing_frozen = {"training": {"frozen_stride": 0, "frozen_norm": False}}
            return Start(override(spec, nothing_frozen, "--weights"), None, "random")
        if self.weights:
            return Start(
                spec, None, "imagenet" if self.weights == "imagenet" else Path(self.weights)
            )
        if parent is None and spec.extractor == read_info(EMBEDDED).spec.extractor:
            parent = EMBEDDED
        return Start(spec, parent, "random" if parent else "imagenet")
