"""What a writer is given: a folder, and a safe name of its own for each picture."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from boxwright.core.errors import BoxwrightError
from boxwright.core.images import Packed, exists, is_picture
from boxwright.data.sample import Sample

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]|^[.\s]|\s$')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.I)  # no file's name on Windows


class Target:
    def __init__(self, folder: Path, samples: list[Sample], copy: bool) -> None:
        self.folder, self._copy = folder, copy
        self.splits: dict[str | None, list[Sample]] = defaultdict(list)
        self.names: dict[Sample, Path] = {}
        """No two share a stem, as label files are named by it."""
        taken: dict[str, int] = {}
        for sample in samples:
            path = sample.path
            stem, suffix = (path.stem, path.suffix) if is_picture(path) else (path.name, ".jpg")
            stem = _UNSAFE.sub("_", stem).encode()[:200].decode(errors="ignore")
            own = stem = f"_{stem}" if not stem or _DEVICES.fullmatch(stem) else stem
            while own.casefold() in taken:
                taken[stem.casefold()] += 1
                own = f"{stem}-{taken[stem.casefold()]}"
            taken[own.casefold()] = 1
            self.names[sample] = Path(own + suffix)
            self.splits[sample.split].append(sample)

    def path(self, *parts: str | Path) -> Path:
        path = self.folder.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name: str, text: str) -> None:
        self.path(name).write_bytes(text.encode())

    def add_picture(self, sample: Sample, folder: str) -> None:
        if not (self._copy and exists(sample.file)):
            return
        if isinstance(sample.file, Packed):
            self.path(folder, self.names[sample]).write_bytes(sample.file.read())
        else:
            shutil.copyfile(sample.file, self.path(folder, self.names[sample]))


def refuse_in_xml(classes: Sequence[str]) -> None:
    if unfit := [name for name in classes if re.search("[\x00-\x1f\ufffe\uffff]", name)]:
        raise BoxwrightError(f"XML cannot hold the class {unfit[0]!r}; --rename it")


def plain(value: float) -> int | float:
    """A coordinate as people would write it."""
    rounded = round(value, 4)
    return int(rounded) if rounded.is_integer() else rounded
