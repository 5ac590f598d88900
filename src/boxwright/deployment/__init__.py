"""Shipping a model: as one ONNX file, or in INT8. Needs the `export` extra."""

import filecmp
from pathlib import Path

from boxwright.core.errors import BoxwrightError, require_extra
from boxwright.core.files import StrPath, mentions, write_together
from boxwright.core.model_folder import CHECKPOINT, GRAPH, INFO, INNER
from boxwright.core.model_outputs import check_model_output
from boxwright.core.outputs import Kind, check_output
from boxwright.data.dataset import Dataset, as_dataset
from boxwright.detection.detector import Detector
from boxwright.detection.tiling import check_tile

EXAMPLE = "example.py"

_EXAMPLE_CODE = Path(__file__).with_name("example.txt")
_EXAMPLE = Kind("the example", lambda path: filecmp.cmp(path, _EXAMPLE_CODE, shallow=False))
_STANDALONE = Kind(
    "an exported model",
    lambda path: all(mentions(Path(path), word) for word in (b"boxwright", b"network_image")),
)


def export(
    detector: Detector, out: StrPath, *, tile: int | None = None, overwrite: bool = False
) -> Path:
    """Write `model.onnx`, which goes from pixels to boxes by itself, and return its path.

    It searches a large picture in tiles of side `tile`: the model's own by default, or 0 for none.
    """
    require_extra("export", "exporting")
    check_tile(tile)
    if (Path(out) / INFO).exists():
        raise BoxwrightError(f"{out}: is a model folder; choose another --out")
    file = check_output(Path(out) / GRAPH, _STANDALONE)
    example = check_output(Path(out) / EXAMPLE, _EXAMPLE)
    if file.exists() and not overwrite:
        raise BoxwrightError(f"{out}: already holds {GRAPH}; choose another --out, or --overwrite")
    if detector.proposer:
        raise BoxwrightError("a Fast R-CNN needs its proposer, which is no ONNX graph")
    from boxwright.deployment.standalone import standalone_graph

    graph = standalone_graph(detector, detector.info.tile if tile is None else tile or None)
    write_together({file: graph, example: _EXAMPLE_CODE.read_bytes()})
    return Path(out) / GRAPH


def quantize(
    detector: Detector, data: Dataset | StrPath, out: StrPath, *, overwrite: bool = False
) -> Detector:
    """Write an INT8 model folder, unless it loses over 0.01 of AP on `data` or is no faster."""
    require_extra("export", "quantizing")
    if detector.folder.resolve() in (Path(out).resolve(), Path(out, CHECKPOINT).resolve()):
        raise BoxwrightError(f"{out}: holds the model itself; choose another --out")
    check_model_output(Path(out), overwrite)
    if detector.proposer and not Path(out, INFO).exists():
        check_model_output(Path(out, INNER), overwrite)
    from boxwright.deployment.int8 import write_int8

    write_int8(detector, as_dataset(data), Path(out))
    return Detector(Path(out), detector.threads, detector.proposer, "cpu")
