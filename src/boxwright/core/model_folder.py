"""A model on disk: `model.json`, `weights.safetensors`, and a graph that points into the latter."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import is_partial, write_together
from boxwright.core.integrity import checksum, fits_offsets, has_hole
from boxwright.core.specs import Count, Fraction, ModelSpec

FORMAT_VERSION = 1
INFO = "model.json"
WEIGHTS = "weights.safetensors"
GRAPH = "model.onnx"
INNER = "proposer"
"""The folder, within a model's, of the proposer that feeds it."""
EDGE_BOXES_SETTINGS = "edgeboxes.json"

# What training leaves beside a model. The last two lie in the checkpoint's folder.
METRICS_FILE = "metrics.jsonl"
REPORT_FILE = "report.html"
CHECKPOINT = "checkpoint"
STATE = "state.safetensors"
SCRATCH = "scratch"
RUN_FILES = (INFO, WEIGHTS, GRAPH, METRICS_FILE, REPORT_FILE)

EMBEDDED_NAME = "ssd-coco"
EMBEDDED_MODELS = Path(__file__).parents[1] / "embedded"
EMBEDDED = EMBEDDED_MODELS / EMBEDDED_NAME


class TrainedOn(msgspec.Struct, frozen=True):
    """The pictures that a model and its ancestors were trained on. See `evaluation.trained_on`."""

    digests: bytes = b""
    thumbnails: bytes = b""
    complete: bool = True
    """False if one of them was trained before this was recorded."""

    def __repr__(self) -> str:
        return f"<TrainedOn, {len(self.digests) + len(self.thumbnails)} bytes>"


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
    checksums: dict[str, str] = {}
    """Of the weights and the graph, by file name. `write_model` fills them in."""
    spec: ModelSpec
    trained_on: TrainedOn | None = None


class ModelFiles(NamedTuple):
    info: ModelInfo
    weights: bytes
    graph: bytes


class _Version(msgspec.Struct):
    format_version: int


def read_info(folder: Path) -> ModelInfo:
    return _read_info(folder / INFO)


def _read_info(path: Path) -> ModelInfo:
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


def weights_file(folder: Path) -> Path:
    return folder / WEIGHTS


def read_model(folder: Path) -> ModelFiles:
    """A model in memory, unless its files are not those that were saved together."""
    info = read_info(folder)
    try:
        weights, graph = weights_file(folder).read_bytes(), (folder / GRAPH).read_bytes()
    except FileNotFoundError as error:
        raise damaged(folder, f"it has no {Path(error.filename).name}") from None
    if info.checksums:
        found = _checksums(weights, graph)
        wrong = [name for name in found if found[name] != info.checksums.get(name)]
    else:
        wrong = [GRAPH] * has_hole(graph)
        wrong += [WEIGHTS] * (has_hole(weights) or not fits_offsets(weights, graph))
    if not wrong:
        return ModelFiles(info, weights, graph)
    if newer := _half_replaced(folder, weights, graph):
        return newer
    raise damaged(
        folder,
        f"{wrong[0]} is not the file that was saved with it, but cut short, overwritten, "
        "another model's, or saved again by another program",
    )


def damaged(folder: Path, reason: str) -> BoxwrightError:
    return BoxwrightError(
        f"{folder}: the model is incomplete or damaged: {reason}; copy the whole folder again"
    )


def _half_replaced(folder: Path, weights: bytes, graph: bytes) -> ModelFiles | None:
    """The model of these weights, if `write_model` is between its renames or was killed there."""
    graphs, infos = [graph], []
    for path in (*filter(is_partial, folder.iterdir()), folder / GRAPH, folder / INFO):
        with suppress(OSError):
            try:
                infos.append(_read_info(path))
            except BoxwrightError:
                graphs.append(path.read_bytes())
    sums = [(_checksums(weights, content), content) for content in graphs]
    whole = (ModelFiles(i, weights, g) for i in infos for found, g in sums if found == i.checksums)
    return next(whole, None)


def _checksums(weights: bytes, graph: bytes) -> dict[str, str]:
    return {WEIGHTS: checksum(weights), GRAPH: checksum(graph)}


def copy_model(source: Path, target: Path) -> None:
    write_model(target, *read_model(source))


def write_model(folder: Path, info: ModelInfo, weights: bytes, graph: bytes) -> None:
    """Write a model. `model.json` goes last, so a folder that has it is whole."""
    info = msgspec.structs.replace(info, checksums=_checksums(weights, graph))
    write_together({folder / WEIGHTS: weights, folder / GRAPH: graph, folder / INFO: _json(info)})


def write_info(folder: Path, info: ModelInfo) -> None:
    """Change the description that `read_info` gave of the model in `folder`."""
    write_together({folder / INFO: _json(info)})


def _json(info: ModelInfo) -> bytes:
    return msgspec.json.format(msgspec.json.encode(info)) + b"\n"
