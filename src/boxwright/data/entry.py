"""One picture as a label file gives it, before any check."""

from pathlib import Path
from typing import NamedTuple

from boxwright.core.images import Packed, name_of


class Entry(NamedTuple):
    file: str | Packed
    width: int
    height: int
    label_file: Path
    split: str | None
    source_id: int | str | None
    written: str
    """Its name in a file that labels many pictures."""

    @property
    def name(self) -> str:
        return Path(str(name_of(self.file))).name
