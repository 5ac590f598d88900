"""Compiled graphs kept on disk. One maps its weights from the file, and loads in milliseconds."""

import hashlib
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from boxwright.core.files import cache_home
from boxwright.core.model_folder import GRAPH, WEIGHTS

_KEPT = 6  # models


def entry_for(model: Path, runtime: str) -> Path:
    """Compiled weights are laid out for one processor, so it is part of the key."""
    files = [(model / name).stat() for name in (GRAPH, WEIGHTS)]
    stamps = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in files]
    processor = platform.machine(), np.show_config("dicts")["SIMD Extensions"]
    key = ascii((model.resolve(), stamps, runtime, processor))
    return cache_home() / "compiled" / hashlib.sha256(key.encode()).hexdigest()[:32]


@contextmanager
def filling(entry: Path) -> Iterator[Path]:
    """Yield a private folder that becomes `entry`, in place of the oldest ones."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    for old in sorted(entry.parent.iterdir(), key=os.path.getmtime)[: 1 - _KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    staging = Path(tempfile.mkdtemp(dir=entry.parent))
    try:
        yield staging
        for path in staging.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        staging.rename(entry)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
