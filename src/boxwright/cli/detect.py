"""`boxwright detect`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from boxwright.cli.options import Draw, Json, Model, Proposals, Sources, Threads
from boxwright.cli.output import refuse_to_replace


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
    proposals: Proposals = None,
    threads: Threads = None,
) -> None:
    """Find objects in pictures.

    \b
    boxwright detect photo.jpg
    boxwright detect photos/ --model my-model --json found.jsonl --draw drawn/
    """
    from boxwright.cli.results import run_on_sources
    from boxwright.models import load

    refuse_to_replace(json_file, [Path(proposals)] if proposals else [])
    detector = load(model, proposals=proposals, threads=threads)
    run_on_sources(
        lambda paths, fail: detector.stream(
            paths,
            score=score,
            nms_iou=nms_iou,
            max_detections=max_detections,
            max_proposals=max_proposals,
            on_error=fail,
        ),
        sources,
        json_file,
        draw,
    )
