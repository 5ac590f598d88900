"""From the paths that a user names to picture and video files, and to their drawings."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PIL.PngImagePlugin import PngInfo

from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.files import mentions, walk
from boxwright.core.images import is_picture

MARK = "Drawn by Boxwright"
"""In each drawing's metadata, so that a later run can tell it from a user's own picture."""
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
    sources: Sequence[Path], on_error: Callable[[PictureError], object], skip: Path | None = None
) -> list[tuple[Path, Path]]:
    """Each picture's path, with its name relative to its source. Folders are searched in depth.

    `skip` is a folder of outputs, left out where it lies inside a source.
    """
    found = []
    for source in sources:
        if not source.exists():
            on_error(PictureError(f"{source}: no such file or folder"))
        elif source.is_dir():
            names = [
                path.relative_to(source)
                for path in walk(source)
                if is_picture(path) or is_video(path)
            ]
            if skip and source.resolve() in skip.resolve().parents:
                outputs = skip.resolve().relative_to(source.resolve())
                names = [name for name in names if not name.is_relative_to(outputs)]
            if not names:
                on_error(PictureError(f"{source}: holds no pictures or videos"))
            found += [(source / name, name) for name in names]
        else:
            found.append((source, Path(source.name)))
    return found


def save_drawing(found: Detections, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (text := PngInfo()).add_text("Comment", MARK)
    found.draw().save(path, quality=90, compress_level=1, comment=MARK, pnginfo=text)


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
        if target.resolve() in inputs or (target.is_file() and not mentions(target, MARK.encode())):
            raise BoxwrightError(
                f"drawing would replace the picture {target}; choose another folder"
            )
        taken.add(str(target).casefold())
        targets[path] = target
    return targets
