"""What `detect` and `propose` share: gathering sources, then printing, saving and drawing."""

import json
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path

from typer import Exit

from boxwright.cli import output
from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.images import Picture, is_picture
from boxwright.core.inputs import mark_drawings_in
from boxwright.core.interrupts import uninterrupted
from boxwright.core.memory import keep_freed_memory, memory_for
from boxwright.core.outputs import BOXES
from boxwright.core.parallel import cores, ordered_map
from boxwright.core.terminal import progress_bar
from boxwright.detection.sources import drawing_paths, gather, is_video, save_drawing

Fail = Callable[[PictureError], None]
Stream = Callable[[Iterable[Picture], Fail | None], Iterator[Detections]]


def run_on_sources(
    stream: Stream,
    sources: Sequence[Path],
    json_file: Path | None,
    draw: Path | None,
    finish: Callable[[list[Detections]], None] | None = None,
) -> None:
    """`finish` gets every result at the end, however that comes, so it is only for pictures."""
    if json_file and (is_picture(json_file) or is_video(json_file)):
        raise BoxwrightError(f"{json_file}: --json takes the file to write, not a picture or video")
    failed = 0

    def fail(error: PictureError) -> None:
        nonlocal failed
        failed += 1
        output.complain(error)

    found_files = gather(sources, fail)
    if not found_files:
        raise Exit(output.REFUSED)
    paths = [path for path, _ in found_files]
    videos = any(map(is_video, paths))
    if finish and videos:
        raise BoxwrightError("--labels is for pictures; save a video's frames first")
    keep_freed_memory(32)
    stream([], None)  # refuses bad settings before any file is written
    targets = drawing_paths(found_files, draw) if draw else {}
    for folder in {target.parent for target in targets.values()}:
        mark_drawings_in(folder)

    done, kept, lines = 0, list[Detections](), None

    def keep() -> None:
        if finish and kept:
            with uninterrupted():
                finish(kept)

    with ExitStack() as stack:
        stack.callback(keep)
        silent = json_file not in (None, output.STANDARD_OUTPUT) and (len(paths) > 1 or videos)
        total = None if videos else len(paths)
        show = stack.enter_context(progress_bar("Pictures", total)) if silent else None
        results = stack.enter_context(closing(_results(stream, paths, targets, fail)))
        for done, found in enumerate(results, start=1):
            if finish:
                kept.append(found)
            if json_file:  # opened only now, so that a run with no result leaves the last one's
                lines = lines or stack.enter_context(output.json_output(json_file, BOXES))
                print(json.dumps(found.to_dict()), file=lines)
            else:
                _print(found)
            if show:
                show(done, f"{done} of {total}" if total else str(done))
    if failed:
        raise Exit(output.SOME_FAILED if done else output.REFUSED)


def _results(
    stream: Stream, paths: list[Path], targets: dict[Path, Path], fail: Fail
) -> Generator[Detections, None, None]:
    def save(found: Detections) -> tuple[Detections, PictureError | None]:
        try:
            with memory_for(found.image):
                save_drawing(found, targets[Path(str(found.image))])
        except PictureError as error:
            return found, error
        return found, None

    def drawn(results: Iterator[Detections]) -> Iterator[Detections]:
        for found, error in ordered_map(save, results, min(cores(), 4)):
            if error:
                fail(error)
            yield found

    for video, group in groupby(paths, is_video):
        if not video:
            results = stream(group, fail)
            yield from drawn(results) if targets else results
            continue
        from boxwright.detection.video import drawn_to_video, on_video

        for path in group:
            frames = on_video(lambda pictures: stream(pictures, None), path)
            try:
                with memory_for(str(path)):
                    yield from drawn_to_video(frames, targets[path]) if targets else frames
            except PictureError as error:
                fail(error)


def _print(found: Detections) -> None:
    count = {0: "nothing found", 1: "1 object"}.get(len(found), f"{len(found)} objects")
    where = f"{found.width}×{found.height}"
    where = where if found.frame is None else f"frame {found.frame}, {found.time:.2f} s"
    print(f"{output.printable(found.image)} ({where}): {count}")
    rows = [
        [label, f"{score:.2f}", *(f"{value:.0f}" for value in box)]
        for label, score, box in zip(found.labels, found.scores, found.boxes, strict=True)
    ]
    if rows:
        output.print_table([["label", "score", "x1", "y1", "x2", "y2"], *rows], indent="  ")
