"""What a reader is given: the path that the user named, and the files under it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from boxwright.core.images import SUFFIXES
from boxwright.data.formats.json_files import json_format
from boxwright.data.formats.text_files import TextFiles
from boxwright.data.pictures import PictureFinder
from boxwright.data.splits import split_named


@dataclass(frozen=True)
class Source:
    root: Path
    """The folder named, or the one that holds the file named."""
    files: list[str]
    """Everything under the folder, or just the file."""
    pictures: PictureFinder

    def ending(self, *suffixes: str) -> list[Path]:
        """The files with these endings, which are not those of pictures."""
        return [Path(name) for name in self._others if name.lower().endswith(suffixes)]

    @cached_property
    def _others(self) -> list[str]:
        endings = tuple(SUFFIXES)
        return [name for name in self.files if not name.lower().endswith(endings)]

    def picture_files(self) -> list[str]:
        others = set(self._others)
        return [name for name in self.files if name not in others]

    @cached_property
    def json_files(self) -> dict[str | None, list[Path]]:
        """By format. Each is opened once for all of them, as there may be one for each picture."""
        files = defaultdict(list)
        for path in self.ending(".json"):
            files[json_format(path)].append(path)
        return files

    @cached_property
    def text_files(self) -> TextFiles:
        return TextFiles(self.ending(".txt"))

    def split_by_folder(self, path: Path | str) -> str | None:
        """The split that a folder between the root and `path` is named after."""
        return self.pictures.splits.of(path)

    def split_of_file(self, path: Path) -> str | None:
        """For a file that labels many pictures, whose own name may say."""
        return self.split_by_folder(path) or split_named(path.name)

    def place(self, names: Iterable[str], path: Path) -> Iterator[tuple[str, str | None]]:
        """The file and the split of each picture that the label file `path` names."""
        self.pictures.expect(names := list(names))
        split = self.split_of_file(path)
        for name in names:
            picture = self.pictures.locate(name, path, split)
            yield picture, split or self.pictures.splits.of(picture, sure=True)

    def split_of_pair(self, label_file: Path, picture: str) -> str | None:
        """For one picture's label file: its folder's split, or else the picture's."""
        return self.split_by_folder(label_file) or self.pictures.splits.of(picture, sure=True)

    def expect_own(self, files: Iterable[Path]) -> None:
        """For label files of one picture each: their folders' pictures go to no other label."""
        by_folder = defaultdict(list)
        for name in map(str, files):
            by_folder[name[: max(name.rfind("/"), name.rfind("\\"))]].append(name)
        self.pictures.expect(
            names[0] for names in by_folder.values() if any(map(self.has_picture, names))
        )

    def has_picture(self, label_file: Path | str) -> bool:
        return self.pictures.knows(f"{Path(label_file).stem}.jpg")
