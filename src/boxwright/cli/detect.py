"""`boxwright detect`."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from boxwright.cli.options import (
    Device,
    Draw,
    Json,
    Model,
    Proposals,
    Sources,
    Threads,
    Tile,
    refuse_unused,
)
from boxwright.cli.output import check_json
from boxwright.core.errors import BoxwrightError
from boxwright.core.files import is_partial
from boxwright.core.memory import lasting_imports
from boxwright.core.outputs import BOXES, check_folder

if TYPE_CHECKING:
    from boxwright.core.detections import Detections

log = logging.getLogger(__name__)


def detect(
    sources: Sources,
    model: Model = None,
    score: Annotated[
        float | None, Option(metavar="S", help="The lowest score shown; the model's by default.")
    ] = None,
    json_file: Json = None,
    draw: Draw = None,
    nms_iou: Annotated[
        float | None,
        Option(metavar="IOU", help="Boxes of a class that overlap more are one object."),
    ] = None,
    max_detections: Annotated[int | None, Option(metavar="N", help="Per picture.")] = None,
    max_proposals: Annotated[
        int | None, Option(metavar="N", help="For two stages: fewer is faster and less accurate.")
    ] = None,
    tile: Tile = None,
    labels: Annotated[
        str | None,
        Option(
            metavar="FORMAT", help="Labels to correct: coco, voc, yolo, labelme or label-studio."
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for --labels; labelled by default.")
    ] = None,
    proposals: Proposals = None,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Find objects in pictures and videos.

    \b
    boxwright detect photo.jpg
    boxwright detect photos/ --model my-model --json found.jsonl --draw drawn/
    boxwright detect clip.mp4 --draw drawn/
    boxwright detect aerial.tif --tile 512
    boxwright detect new-photos/ --model my-model --labels labelme --out to-correct/
    """
    with lasting_imports():
        from boxwright.cli.results import run_on_sources
        from boxwright.models import load

    if labels is None:
        refuse_unused("is the folder for --labels, as --draw is for drawings", out=out)
    check_json(json_file, BOXES, [proposals, *sources])
    detector = load(model, proposals=proposals, threads=threads, device=device)
    finish = _label_writer(labels, out or Path("labelled"), detector.classes) if labels else None
    run_on_sources(
        lambda paths, fail: detector.stream(
            paths,
            score=score,
            nms_iou=nms_iou,
            max_detections=max_detections,
            max_proposals=max_proposals,
            tile=tile,
            on_error=fail,
        ),
        sources,
        json_file,
        draw,
        finish,
    )


def _label_writer(
    name: str, out: Path, classes: Sequence[str]
) -> "Callable[[list[Detections]], None]":
    from boxwright.data.convert import check_format
    from boxwright.detection.labels import as_labels

    name = check_format(name)
    check_folder(out)
    # A staging folder is all that a killed run leaves.
    if any(not is_partial(path) for path in out.glob("*")):
        raise BoxwrightError(
            f"{out}: is not an empty folder, and may hold corrections; choose another --out"
        )

    def write(results: "list[Detections]") -> None:
        notes = as_labels(results, classes).save(out, name)
        for note in (note for note in notes if "cannot hold" not in note):
            log.warning("%s", note)
        log.info("%s: %d model-labelled pictures", out, len(results))

    return write
