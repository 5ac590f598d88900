"""Bringing in other toolkits' models. Needs the `train` extra, checked before torch is imported."""

import os
from collections.abc import Sequence
from pathlib import Path

from boxwright.core.errors import BoxwrightError, require_extra
from boxwright.core.files import StrPath, read_lines
from boxwright.detection.detector import Detector


def import_model(
    path: StrPath,
    out: StrPath,
    *,
    arch: str | None = None,
    classes: Sequence[str] | StrPath | None = None,
    norm_eps: float | None = None,
    clip_before_nms: bool = False,
    overwrite: bool = False,
) -> Detector:
    """Turn another toolkit's detector into a model folder, and return the model.

    Args:
        path: A torchvision `.pth` file, or a TF Object Detection API folder, checkpoint or graph.
        arch: The name of torchvision's builder, where the weights' shapes cannot tell.
        classes: The class names in order, or a file of them, or a TF label map.
        norm_eps: torchvision's batch-norm epsilon, if not the architecture's usual one.
        clip_before_nms: As older releases of the TF API did.
    """
    require_extra("train", "importing a model")
    # Not at the top: every `load` imports this module, and `detect` would wait for these.
    from boxwright.core.model_outputs import check_model_output
    from boxwright.data.tensorflow.label_map import is_label_map
    from boxwright.importers.tfod.layout import is_tensorflow

    path, out = Path(path), Path(out)
    tensorflow = is_tensorflow(path)
    if not (path.exists() or Path(f"{path}.index").is_file()):
        raise BoxwrightError(f"{path}: no such file or folder")
    check_model_output(out, overwrite)
    if (arch or norm_eps is not None) if tensorflow else clip_before_nms:
        option = "--arch and --norm-eps are" if tensorflow else "--clip-before-nms is"
        raise BoxwrightError(f"{option} not for this kind of model")
    names = Path(classes) if isinstance(classes, str | os.PathLike) else classes
    if isinstance(names, Path) and not (tensorflow and is_label_map(names)):
        names = read_lines(names)

    if tensorflow:
        from boxwright.importers.tfod.convert import convert as convert_tensorflow

        convert_tensorflow(path, out, names, clip_before_nms)
    else:
        from boxwright.importers.torchvision.convert import convert

        assert not isinstance(names, Path)
        convert(path, out, arch, names, norm_eps)
    return Detector(out)
