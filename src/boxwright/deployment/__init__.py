"""Shipping a model: as one ONNX file, or in INT8. Needs the `export` extra."""

from pathlib import Path

from boxwright.core.errors import BoxwrightError, require_extra
from boxwright.core.files import StrPath
from boxwright.core.model_folder import GRAPH, INFO, WEIGHTS
from boxwright.data.dataset import Dataset, as_dataset
from boxwright.detection.detector import Detector

EXAMPLE = "example.py"


def export(detector: Detector, out: StrPath, *, overwrite: bool = False) -> Path:
    """Write `model.onnx`, which goes from pixels to boxes by itself, and return its path."""
    require_extra("export", "exporting")
    if (Path(out) / INFO).exists():
        raise BoxwrightError(f"{out}: is a model folder; choose another --out")
    _check_free(detector, Path(out), (GRAPH, EXAMPLE), overwrite)
    if detector.proposer:
        raise BoxwrightError("a Fast R-CNN needs its proposer, which is no ONNX graph")
    from boxwright.deployment.standalone import write_standalone

    write_standalone(detector, Path(out) / GRAPH, Path(out) / EXAMPLE)
    return Path(out) / GRAPH


def quantize(
    detector: Detector, data: Dataset | StrPath, out: StrPath, *, overwrite: bool = False
) -> Detector:
    """Write an INT8 model folder, unless it loses over 0.01 of AP on `data` or is no faster."""
    require_extra("export", "quantizing")
    _check_free(detector, Path(out), (GRAPH, INFO, WEIGHTS), overwrite)
    from boxwright.deployment.int8 import write_int8

    write_int8(detector, as_dataset(data), Path(out))
    return Detector(Path(out), detector.threads, detector.proposer, "cpu")


def _check_free(detector: Detector, out: Path, names: tuple[str, ...], overwrite: bool) -> None:
    if out.resolve() == detector.folder.resolve():
        raise BoxwrightError(f"{out}: is the model itself; choose another --out")
    if not overwrite and (there := [name for name in names if (out / name).exists()]):
        raise BoxwrightError(
            f"{out}: already holds {there[0]}; choose another --out, or --overwrite"
        )
