"""One labelled picture, and one thing wrong with a data set."""

from pathlib import Path

import msgspec

from boxwright.core.boxes import Flags, Floats, Ints
from boxwright.core.images import Packed


class Sample(msgspec.Struct, frozen=True, eq=False, gc=False):
    """A picture and its N objects. With none, it is a negative."""

    file: str | Packed
    width: int
    height: int
    boxes: Floats
    """N×4: x1, y1, x2, y2 in pixels."""
    classes: Ints
    """Positions in the data set's `classes`."""
    difficult: Flags
    crowd: Flags
    areas: Floats
    """The area that the label file gives (of a mask, in COCO), or else the box's."""
    split: str | None
    source_id: int | str | None
    """The picture's id in a COCO file."""

    @property
    def path(self) -> Path:
        """A picture inside a TFRecord is named as if that file were a folder. Read `file`."""
        return Path(self.file.name if isinstance(self.file, Packed) else self.file)

    def keeping(self, chosen: Flags) -> "Sample":
        """The same picture with some of its objects."""
        fields = ("boxes", "classes", "difficult", "crowd", "areas")
        return msgspec.structs.replace(self, **{f: getattr(self, f)[chosen] for f in fields})


class Problem(msgspec.Struct, frozen=True):
    place: str
    message: str
    """What is wrong, and what was done about it."""

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"
