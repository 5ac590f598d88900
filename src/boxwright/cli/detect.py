"""`boxwright detect`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from boxwright.cli import output
from boxwright.cli.options import Json
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.terminal import progress_bar

if TYPE_CHECKING:
    from boxwright.core.detections import Detections


def detect(
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Pictures and folders.")],
    model: Annotated[
        str | None, Option(metavar="M", help="A model folder or name; the embedded one by default.")
    ] = None,
    score: Annotated[
        float | None, Option(metavar="S", help="The lowest score shown; the model's by default.")
    ] = None,
    json_file: Json = None,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Save the pictures here with their boxes.")
    ] = None,
    nms_iou: Annotated[
        float | None,
        Option(metavar="IOU", help="Boxes of a class that overlap more are one object."),
    ] = None,
    max_detections: Annotated[int | None, Option(metavar="N", help="Per picture.")] = None,
    threads: Annotated[int | None, Option(metavar="N", help="All cores by default.")] = None,
) -> None:
    """Find objects in pictures.

    \b
    boxwright detect photo.jpg
    boxwright detect photos/ --model my-model --json found.jsonl --draw drawn/
    """
    from boxwright.core.images import is_picture
    from boxwright.detection.detector import load
    from boxwright.detection.sources import drawing_paths, gather

    if json_file and is_picture(json_file):
        raise BoxwrightError(f"{json_file}: --json takes the file to write, not a picture")
    failures = []

    def fail(error: PictureError) -> None:
        failures.append(error)
        output.complain(error)

    detector = load(model, threads=threads)
    pictures = gather(sources, fail, skip=draw)
    if not pictures:
        raise Exit(output.REFUSED)
    paths = [path for path, _ in pictures]
    output.refuse_to_replace(json_file, sources)
    results = detector.stream(
        paths, score=score, nms_iou=nms_iou, max_detections=max_detections, on_error=fail
    )
    if draw:
        results = _drawn(results, drawing_paths(pictures, draw))

    done = 0
    with ExitStack() as stack:
        lines = stack.enter_context(output.json_output(json_file)) if json_file else None
        quiet = json_file not in (None, output.STANDARD_OUTPUT) and len(paths) > 1
        show = stack.enter_context(progress_bar("Detecting", len(paths))) if quiet else None
        for done, found in enumerate(results, start=1):
            if lines:
                print(json.dumps(found.to_dict()), file=lines)
            else:
                _print(found)
            if show:
                show(done, f"{done} of {len(paths)}")
    if failures:
        raise Exit(output.SOME_FAILED if done else output.REFUSED)


def _drawn(results: "Iterator[Detections]", targets: dict[Path, Path]) -> "Iterator[Detections]":
    from boxwright.core.parallel import cores, ordered_map
    from boxwright.detection.drawing import save_drawing

    def save(found: "Detections") -> "Detections":
        assert found.image is not None
        save_drawing(found.image, found, targets[Path(found.image)])
        return found

    return ordered_map(save, results, min(cores(), 4))


def _print(found: "Detections") -> None:
    count = {0: "nothing found", 1: "1 object"}.get(len(found), f"{len(found)} objects")
    print(f"{output.printable(found.image)} ({found.width}×{found.height}): {count}")
    rows = [
        [label, f"{score:.2f}", *(f"{value:.0f}" for value in box)]
        for label, score, box in zip(found.labels, found.scores, found.boxes, strict=True)
    ]
    if rows:
        output.print_table([["label", "score", "x1", "y1", "x2", "y2"], *rows], indent="  ")
