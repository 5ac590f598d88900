"""From the paths that a user names to picture and video files, and to their drawings."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL.PngImagePlugin import PngInfo

from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.files import write_bytes
from boxwright.core.images import UNREAD, UNREAD_SUFFIXES, is_picture
from boxwright.core.inputs import walk
from boxwright.core.outputs import DRAWING, MARK, check_output

_DRAWN_AS = (".jpg", ".jpeg", ".png")
_VIDEOS = (
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".mts",
    ".wmv",
    ".flv",
    ".ogv",
)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEOS


def gather(
    sources: Sequence[Path], on_error: Callable[[PictureError], object]
) -> list[tuple[Path, Path]]:
    """Each picture's path, with its name relative to its source. Folders are searched in depth."""
    found = []
    for source in sources:
        if not source.exists():
            on_error(PictureError(f"{source}: no such file or folder"))
        elif source.is_dir():
            names = []
            for path in walk(source):
                if is_picture(path) or is_video(path):
                    names.append(path.relative_to(source))
                elif path.suffix.lower() in UNREAD_SUFFIXES:
                    on_error(PictureError(f"{path}: {UNREAD}"))
            if not names:
                on_error(PictureError(f"{source}: holds no pictures or videos"))
            found += [(source / name, name) for name in names]
        else:
            found.append((source, Path(source.name)))
    return found


def save_drawing(found: Detections, path: Path) -> None:
    # In memory first: given a file, Pillow does not notice that the disk is full.
    content, kind = io.BytesIO(), "PNG" if path.suffix.lower() == ".png" else "JPEG"
    (text := PngInfo()).add_text("Comment", MARK)
    found.draw().save(content, kind, quality=90, compress_level=1, comment=MARK, pnginfo=text)
    write_bytes(path, content.getvalue(), durable=False)


def drawing_paths(pictures: Sequence[tuple[Path, Path]], folder: Path) -> dict[Path, Path]:
    """Where in `folder` to draw each picture: never over another drawing, nor over a picture."""
    inputs = {path.resolve() for path, _ in pictures}
    taken: set[str] = set()
    targets = {}
    for path, name in dict(pictures).items():
        suffix = name.suffix if name.suffix.lower() in _DRAWN_AS else ".jpg"
        suffix = ".mp4" if is_video(name) else suffix
        target, copy = folder / name.with_suffix(suffix), 1
        while str(target).casefold() in taken:
            copy += 1
            target = folder / name.with_name(f"{name.stem}-{copy}{suffix}")
        if target.resolve() in inputs:
            raise BoxwrightError(
                f"drawing would replace the picture {target}; choose another folder"
            )
        taken.add(str(target).casefold())
        targets[path] = check_output(target, DRAWING)
    return targets
