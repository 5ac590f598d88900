"""What `detect` and `propose` share: gathering pictures, then printing, saving and drawing."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from typer import Exit

from boxwright.cli import output
from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.images import is_picture
from boxwright.core.parallel import cores, ordered_map
from boxwright.core.terminal import progress_bar
from boxwright.detection.sources import drawing_paths, gather

Stream = Callable[[list[Path], Callable[[PictureError], None]], Iterator[Detections]]


def run_on_sources(
    stream: Stream, sources: Sequence[Path], json_file: Path | None, draw: Path | None
) -> None:
    if json_file and is_picture(json_file):
        raise BoxwrightError(f"{json_file}: --json takes the file to write, not a picture")
    output.refuse_to_replace(json_file, sources)
    failures = []

    def fail(error: PictureError) -> None:
        failures.append(error)
        output.complain(error)

    pictures = gather(sources, fail, skip=draw)
    if not pictures:
        raise Exit(output.REFUSED)
    results = stream([path for path, _ in pictures], fail)
    if draw:
        results = _drawn(results, drawing_paths(pictures, draw))

    done = 0
    with ExitStack() as stack:
        lines = stack.enter_context(output.json_output(json_file)) if json_file else None
        silent = json_file not in (None, output.STANDARD_OUTPUT) and len(pictures) > 1
        show = stack.enter_context(progress_bar("Pictures", len(pictures))) if silent else None
        for done, found in enumerate(results, start=1):
            if lines:
                print(json.dumps(found.to_dict()), file=lines)
            else:
                _print(found)
            if show:
                show(done, f"{done} of {len(pictures)}")
    if failures:
        raise Exit(output.SOME_FAILED if done else output.REFUSED)


def _drawn(results: Iterator[Detections], targets: dict[Path, Path]) -> Iterator[Detections]:
    from boxwright.detection.drawing import save_drawing

    def save(found: Detections) -> Detections:
        assert found.image is not None
        save_drawing(found.image, found, targets[Path(found.image)])
        return found

    return ordered_map(save, results, min(cores(), 4))


def _print(found: Detections) -> None:
    count = {0: "nothing found", 1: "1 object"}.get(len(found), f"{len(found)} objects")
    print(f"{output.printable(found.image)} ({found.width}×{found.height}): {count}")
    rows = [
        [label, f"{score:.2f}", *(f"{value:.0f}" for value in box)]
        for label, score, box in zip(found.labels, found.scores, found.boxes, strict=True)
    ]
    if rows:
        output.print_table([["label", "score", "x1", "y1", "x2", "y2"], *rows], indent="  ")
