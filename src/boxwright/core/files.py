"""Walking folders, reading text, and writing files that are never seen half-written."""

import mmap
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from boxwright.core.errors import BoxwrightError

StrPath = str | os.PathLike[str]

_START = 4096
MAX_LABEL_BYTES = 4 << 30
"""For a file that labels a whole data set."""
MAX_SMALL_BYTES = 64 << 20
"""For one picture's labels, or a list of classes."""


def cache_home() -> Path:
    return Path(os.environ.get("BOXWRIGHT_CACHE") or user_cache_path("boxwright"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """What `replacing` leaves behind when its process is killed."""
    for path in folder.glob(f".{'?' * 32}.partial"):
        path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    write_together({path: content})


def write_together(files: Mapping[Path, bytes]) -> None:
    """Replace the files in order, and none until all have found room on the disk."""
    try:
        with ExitStack() as stack:
            for path in reversed(list(files)):
                stack.enter_context(replacing(path)).write_bytes(files[path])
    except OSError as error:  # a full disk names no file
        raise OSError(error.errno, error.strerror, str(path)) from None


def check_size(path: Path, most: int) -> None:
    if (size := path.stat().st_size) > most:
        raise BoxwrightError(f"{path}: has {size >> 20} MB, over the limit of {most >> 20} MB")


def read_bytes(path: Path, most: int = MAX_LABEL_BYTES) -> bytes:
    check_size(path, most)
    return path.read_bytes()


def read_text(path: Path, most: int = MAX_LABEL_BYTES) -> str:
    check_size(path, most)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise BoxwrightError(
            f"{path}: byte {error.start} is not UTF-8 text; save the file as UTF-8"
        ) from None


def mentions(path: Path, *words: bytes) -> bool:
    """Whether any of `words` is in the file, which is not read into memory."""
    with path.open("rb") as file:
        start = file.read(_START)
        if any(word in start.replace(b"\0", b"") for word in words):  # zeros would hide UTF-16
            return True
        if len(start) < _START:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(word) >= 0 for word in words)


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path, MAX_SMALL_BYTES).splitlines() if line.strip()]


def walk(folder: Path) -> Iterator[Path]:
    return map(Path, walk_names(folder))


def walk_names(folder: Path) -> Iterator[str]:
    """Every file below `folder` in name order, following links, less hidden and system files."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:  # a link back to somewhere already walked
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f != "__MACOSX")
        base = os.path.join(parent, "")  # noqa: PTH118
        yield from (base + name for name in sorted(names) if not name.startswith("."))
