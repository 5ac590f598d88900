"""What a reader is given: the path that the user named, and the files under it."""

from dataclasses import dataclass
from pathlib import Path

from boxwright.data.pictures import PictureFinder
from boxwright.data.splits import split_of


@dataclass(frozen=True)
class Source:
    root: Path
    """The folder named, or the one that holds the file named."""
    files: list[Path]
    """Everything under the folder, or just the file."""
    pictures: PictureFinder

    def ending(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def split_by_folder(self, path: Path) -> str | None:
        """The split that a folder between the root and `path` is named after."""
        if not path.is_relative_to(self.root):
            return None
        return split_of(path.parent.relative_to(self.root).parts)
