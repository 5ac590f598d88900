"""Bringing in other toolkits' models. Needs the `train` extra, checked before torch is imported."""

from collections.abc import Sequence
from pathlib import Path

from boxwright.core.errors import BoxwrightError, require_extra
from boxwright.core.files import StrPath
from boxwright.core.model_folder import GRAPH, INFO, WEIGHTS
from boxwright.detection.detector import Detector


def import_model(
    path: StrPath,
    out: StrPath,
    *,
    arch: str | None = None,
    classes: Sequence[str] | None = None,
    norm_eps: float | None = None,
    overwrite: bool = False,
) -> Detector:
    """Turn a torchvision detector's `.pth` file into a model folder, and return the model.

    Args:
        arch: The name of torchvision's builder, where the weights' shapes cannot tell.
        classes: The class names in order, with or without the background that leads them.
        norm_eps: The extractor's batch-norm epsilon, if not the architecture's usual one.
    """
    require_extra("train", "importing a model")
    path, out = Path(path), Path(out)
    if not path.is_file():
        raise BoxwrightError(f"{path}: no such file; import takes a torchvision .pth file")
    if not overwrite and any((out / name).exists() for name in (INFO, WEIGHTS, GRAPH)):
        raise BoxwrightError(f"{out}: already holds a model; choose another --out, or --overwrite")

    from boxwright.importers.torchvision.convert import convert

    convert(path, out, arch, classes, norm_eps)
    return Detector(out)
