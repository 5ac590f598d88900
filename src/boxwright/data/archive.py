"""A zip file of labelled pictures, unpacked once into the cache."""

import hashlib
import re
import shutil
import time
import zipfile
import zlib
from contextlib import suppress
from lzma import LZMAError
from pathlib import Path

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import cache_home, staging_in

_MOST_BYTES = 100 << 30
_MOST_FILES = 2_000_000
_MOST_GROWTH = 200  # times the zip's size, once past _ALWAYS_FINE
_ALWAYS_FINE = 256 << 20
_KEPT_DAYS = 30
_DAMAGE = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, ValueError, RuntimeError)


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def unpacked(path: Path) -> Path:
    """A folder with the zip's files."""
    status, home = path.stat(), cache_home().absolute() / "unpacked"
    key = ascii((path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    entry = home / hashlib.sha256(key.encode()).hexdigest()[:16]
    if not (entry / path.name).is_dir():
        with staging_in(home) as staging:
            _prune(home)
            _extract(path, staging / path.name)
            entry.mkdir(exist_ok=True)
            with suppress(OSError):  # another process was quicker
                (staging / path.name).rename(entry / path.name)
    entry.touch()
    return entry / path.name


def _extract(path: Path, folder: Path) -> None:
    folder.mkdir()
    try:
        with zipfile.ZipFile(path) as archive:
            # The library reads no more than a file declares, and writes nothing outside `folder`.
            files = archive.infolist()
            total = sum(file.file_size for file in files)
            most = min(_MOST_BYTES, max(_ALWAYS_FINE, _MOST_GROWTH * path.stat().st_size))
            if total > most or len(files) > _MOST_FILES:
                raise BoxwrightError(
                    f"{path}: unpacks to {total >> 20} MB in {len(files)} files, over the limit "
                    f"of {most >> 20} MB or {_MOST_FILES} files; if you trust it, unzip it yourself"
                )
            if total > shutil.disk_usage(folder).free:
                raise BoxwrightError(
                    f"{path}: its {total >> 20} MB do not fit in {cache_home()}; unzip it elsewhere"
                )
            if any(file.flag_bits & 1 for file in files):
                raise BoxwrightError(f"{path}: has a password; unzip it yourself")
            archive.extractall(folder)
    except (*_DAMAGE, OSError) as error:
        raise BoxwrightError(f"{path}: cannot be unzipped: {error}; unzip it yourself") from None


def _prune(home: Path) -> None:
    for entry in home.iterdir():
        with suppress(OSError):
            is_old = time.time() - entry.stat().st_mtime > _KEPT_DAYS * 86_400
            if is_old and re.fullmatch(r"[0-9a-f]{16}", entry.name):
                shutil.rmtree(entry)
