"""A model on disk: `model.json`, `weights.safetensors`, and a graph that points into the latter."""

from pathlib import Path
from typing import Any

import msgspec

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import write_together
from boxwright.core.specs import Count, Fraction, ModelSpec

FORMAT_VERSION = 1
INFO = "model.json"
WEIGHTS = "weights.safetensors"
GRAPH = "model.onnx"
CHECKPOINT = "checkpoint"
RUN_FILES = (INFO, WEIGHTS, GRAPH, "metrics.jsonl", "report.html")
"""The files that training leaves in a model's folder."""

EMBEDDED_NAME = "ssd-voc"
EMBEDDED_MODELS = Path(__file__).parents[1] / "embedded"
EMBEDDED = EMBEDDED_MODELS / EMBEDDED_NAME


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The content of `model.json`."""

    format_version: int = FORMAT_VERSION
    classes: tuple[str, ...]
    score_threshold: Fraction = 0.5
    """What `detect` shows unless told otherwise."""
    tile: Count | None = None
    """The side of the tiles that it was trained on, and detects in."""
    metrics: dict[str, float] = {}
    provenance: dict[str, Any] = {}
    spec: ModelSpec


class _Version(msgspec.Struct):
    format_version: int


def read_info(folder: Path) -> ModelInfo:
    path = folder / INFO
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=_Version).format_version
        if version > FORMAT_VERSION:
            raise BoxwrightError(
                f"{path}: format {version} is newer than this Boxwright reads "
                f"({FORMAT_VERSION}); upgrade Boxwright"
            )
        return msgspec.json.decode(content, type=ModelInfo)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BoxwrightError(f"{path}: not a Boxwright model description: {error}") from None


def copy_model(source: Path, target: Path) -> None:
    write_together({target / name: (source / name).read_bytes() for name in (WEIGHTS, GRAPH, INFO)})


def write_model(folder: Path, info: ModelInfo, weights: bytes, graph: bytes) -> None:
    """Write a model. `model.json` goes last, so a folder that has it is whole."""
    described = msgspec.json.format(msgspec.json.encode(info)) + b"\n"
    write_together({folder / WEIGHTS: weights, folder / GRAPH: graph, folder / INFO: described})
