"""Object proposals: boxes that may hold an object of any class."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import StrPath
from boxwright.core.model_folder import EDGE_BOXES_SETTINGS, EMBEDDED_MODELS, INFO, INNER, read_info
from boxwright.core.specs import DeepBoxSpec, EdgeBoxesSpec, FasterRcnnSpec
from boxwright.proposals.deepbox import Reranker
from boxwright.proposals.proposer import Proposer
from boxwright.proposals.rpn import RpnProposer

__all__ = ["METHODS", "Proposer", "open_proposer", "remembered_proposer"]

METHODS = ("edgeboxes", "deepbox", "fast-deepbox", "rpn")
DEFAULT_METHOD = "fast-deepbox"


def open_proposer(
    source: StrPath,
    threads: int,
    model: Path | None = None,
    inner: Proposer | None = None,
    settings: Mapping[str, object] | None = None,
) -> Proposer:
    """A method by name, a model folder, or a proposals file.

    `model` replaces a method's embedded one. A DeepBox ranks the boxes of `inner`, or else of
    Edge Boxes with `settings`.
    """
    if source == "rpn" and model is None:
        raise BoxwrightError("rpn needs a Faster R-CNN: pass --model, or give its folder")
    if model is not None and (source == "edgeboxes" or source not in METHODS):
        raise BoxwrightError(f"{source} takes no --model")
    path = model or EMBEDDED_MODELS / source if source in METHODS else Path(source)
    spec = read_info(path).spec if (path / INFO).is_file() else None

    if isinstance(spec, DeepBoxSpec) and source != "rpn":
        if inner is not None and settings:
            raise BoxwrightError("Edge Boxes' settings do not apply to other --proposals")
        if inner is None and not settings:
            inner = remembered_proposer(path, threads)
        return Reranker(path, inner or _edge_boxes(threads, settings), threads)
    if inner is not None:
        raise BoxwrightError(f"{source} ranks no other --proposals; deepbox and fast-deepbox do")
    if source == "edgeboxes":
        return _edge_boxes(threads, settings)
    if settings:
        raise BoxwrightError(f"Edge Boxes' settings do not apply to {source}")
    if isinstance(spec, FasterRcnnSpec) and source not in ("deepbox", "fast-deepbox"):
        return RpnProposer(path, threads)
    if spec is not None:
        wanted = "a Faster R-CNN" if source == "rpn" else "a DeepBox"
        wanted = wanted if source in METHODS else "a DeepBox or a Faster R-CNN"
        raise BoxwrightError(f"{path}: proposes no boxes, as it is not {wanted}")
    from boxwright.proposals.files import FileProposer, matlab_files  # detect starts without it

    if path.is_file() or (path.is_dir() and matlab_files(path)):
        return FileProposer(path)
    raise BoxwrightError(f"{source}: no such proposals file or method ({', '.join(METHODS)})")


def remembered_proposer(model: Path, threads: int) -> Proposer | None:
    """The proposer that a model was trained on, if it could be saved with the model."""
    folder = model / INNER
    if (folder / INFO).is_file():
        return open_proposer(folder, threads)
    if not (folder / EDGE_BOXES_SETTINGS).is_file():
        return None
    from boxwright.proposals.edge_boxes import EdgeBoxes

    try:
        spec = msgspec.json.decode((folder / EDGE_BOXES_SETTINGS).read_bytes(), type=EdgeBoxesSpec)
    except msgspec.DecodeError as error:
        raise BoxwrightError(f"{folder / EDGE_BOXES_SETTINGS}: {error}") from None
    return EdgeBoxes(spec, threads, folder)


def _edge_boxes(threads: int, settings: Mapping[str, object] | None) -> Proposer:
    from boxwright.proposals.edge_boxes import EdgeBoxes  # Numba is slow to load

    try:
        return EdgeBoxes(msgspec.convert(settings or {}, EdgeBoxesSpec, strict=False), threads)
    except msgspec.ValidationError as error:
        raise BoxwrightError(f"Edge Boxes' settings: {error}") from None
