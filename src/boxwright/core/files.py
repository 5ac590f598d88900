"""Reading text, and writing files that are never seen half-written."""

import mmap
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from boxwright.core.errors import BoxwrightError
from boxwright.core.interrupts import uninterrupted

StrPath = str | os.PathLike[str]

_START = 4096
MAX_LABEL_BYTES = 4 << 30
"""For a file that labels a whole data set."""
MAX_SMALL_BYTES = 64 << 20
"""For one picture's labels, or a list of classes."""


def cache_home() -> Path:
    return Path(os.environ.get("BOXWRIGHT_CACHE") or user_cache_path("boxwright"))


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds.

    Unless `durable`, it does not wait for the disk, so a power cut may lose the file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = _partial_in(path.parent)
    try:
        with naming(path, temporary):
            yield temporary
            if durable:
                sync(temporary)
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def naming(path: Path, stand_in: Path | None = None) -> Iterator[None]:
    """Name `path` in a system error that names its stand-in, or no file, as a full disk does."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename not in (None, stand_in and str(stand_in)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


def sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def staging_in(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder inside `folder`, to fill and move things out of. It is then removed."""
    (staging := _partial_in(folder)).mkdir(parents=True)
    try:
        yield staging
    finally:
        with uninterrupted():
            shutil.rmtree(staging, ignore_errors=True)


def _partial_in(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.partial"


def is_partial(path: Path) -> bool:
    """Whether it is being written, or was left behind when its process was killed."""
    return re.fullmatch(r"\.[0-9a-f]{32}\.partial", path.name) is not None


def remove_partial_files(folder: Path) -> None:
    for path in filter(is_partial, folder.glob(".*")):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def write_bytes(path: Path, content: bytes, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as temporary:
        temporary.write_bytes(content)


def write_together(files: Mapping[Path, bytes]) -> None:
    """Replace the files in order, and none until all are on the disk."""
    with uninterrupted(), ExitStack() as stack:
        for path in reversed(list(files)):
            temporary = stack.enter_context(replacing(path, durable=False))
            temporary.write_bytes(files[path])
            sync(temporary)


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
