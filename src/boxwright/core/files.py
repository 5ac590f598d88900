"""Reading text, and writing files that are never seen half-written."""

import codecs
import io
import mmap
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from platformdirs import user_cache_path

from boxwright.core.errors import BoxwrightError, EncodingError
from boxwright.core.interrupts import uninterrupted

StrPath = str | os.PathLike[str]

_START = 4096
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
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


@contextmanager
def open_text(path: Path, most: int = MAX_LABEL_BYTES, errors: str = "strict") -> Iterator[IO[str]]:
    """UTF-8, or UTF-16 where a byte-order mark says so."""
    check_size(path, most)
    with path.open("rb") as file:
        encoding = "utf-16" if file.peek(2).startswith(UTF16_MARKS) else "utf-8-sig"
        try:
            yield io.TextIOWrapper(file, encoding, errors)
        except UnicodeDecodeError as error:
            place = file.tell() - len(error.object) + error.start
            raise EncodingError(
                f"{path}: byte {place} is not {error.encoding.upper()} text; save the file as UTF-8"
            ) from None


def read_text(path: Path, most: int = MAX_LABEL_BYTES, errors: str = "strict") -> str:
    with open_text(path, most, errors) as file:
        return file.read()


def read_utf8(path: Path) -> bytes:
    """For a parser of UTF-8 bytes, which saves decoding a large file twice."""
    content = read_bytes(path)
    if content.startswith(UTF16_MARKS):
        return read_text(path).encode()
    return content.removeprefix(codecs.BOM_UTF8)


def start_of(path: Path, count: int = _START) -> bytes:
    """The first bytes, less the zeros that would hide UTF-16 text."""
    with path.open("rb") as file:
        return file.read(count).replace(b"\0", b"")


def mentions(path: Path, *words: bytes) -> bool:
    """Whether any of `words` is in the file, which is not read into memory."""
    with path.open("rb") as file:
        start = file.read(_START)
        if start.startswith(UTF16_MARKS):
            words = tuple(b"\0".join(bytes([letter]) for letter in word) for word in words)
        if (found := any(word in start for word in words)) or len(start) < _START:
            return found
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(word) >= 0 for word in words)


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path, MAX_SMALL_BYTES).splitlines() if line.strip()]
