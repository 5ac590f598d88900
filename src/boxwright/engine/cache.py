"""Compiled graphs kept on disk. One maps its weights from the file, and loads in milliseconds."""

import hashlib
import mmap
import os
import platform
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from boxwright.core.files import cache_home, is_partial, staging_in, sync
from boxwright.core.model_folder import GRAPH

COMPILED_WEIGHTS = "weights.bin"

_STAMPS = "stamps.txt"
_KEPT = 6  # models
_ABANDONED = 3600  # seconds after which nobody is still filling a staging folder


def stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def entry_for(*identity: object) -> Path:
    """Compiled weights are laid out for one processor, so it is part of the key."""
    processor = platform.machine(), np.show_config("dicts")["SIMD Extensions"]
    key = ascii((identity, processor))
    return cache_home() / "compiled" / hashlib.sha256(key.encode()).hexdigest()[:32]


def is_whole(entry: Path) -> bool:
    """Whether it is there, and untouched since it was filled."""
    with suppress(OSError):
        return (entry / _STAMPS).read_bytes() == _stamps(entry)
    return False


def held(entry: Path) -> tuple[bytes, mmap.mmap]:
    """The entry's graph and weights, in a form that outlives its deletion."""
    with (entry / COMPILED_WEIGHTS).open("rb") as file:
        return (entry / GRAPH).read_bytes(), mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@contextmanager
def filling(entry: Path) -> Iterator[Path]:
    """Yield a private folder that becomes `entry`, in place of the oldest ones."""
    shutil.rmtree(entry, ignore_errors=True)
    _prune(entry.parent)
    with staging_in(entry.parent) as staging:
        yield staging
        (staging / _STAMPS).write_bytes(_stamps(staging))
        for path in staging.iterdir():
            sync(path)
        staging.rename(entry)


def _stamps(entry: Path) -> bytes:
    return ascii([stamp(entry / name) for name in (GRAPH, COMPILED_WEIGHTS)]).encode()


def _prune(cache: Path) -> None:
    """The cache may lie in a folder that has other uses, so only its own entries go."""
    entries = sorted(filter(_is_entry, cache.glob("*")), key=os.path.getmtime)
    stagings = filter(is_partial, cache.glob(".*"))
    abandoned = [path for path in stagings if time.time() - path.stat().st_mtime > _ABANDONED]
    for old in (*entries[: 1 - _KEPT], *abandoned):
        shutil.rmtree(old, ignore_errors=True)


def _is_entry(path: Path) -> bool:
    if not (re.fullmatch("[0-9a-f]{32}", path.name) and (path / COMPILED_WEIGHTS).is_file()):
        return False
    return {file.name for file in path.iterdir()} - {_STAMPS} == {GRAPH, COMPILED_WEIGHTS}
