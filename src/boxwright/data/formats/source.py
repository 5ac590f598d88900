"""What a reader is given: the path that the user named, and the files under it."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import MAX_LABEL_BYTES, check_size, mentions
from boxwright.data.pictures import PictureFinder
from boxwright.data.splits import split_named, split_of


@dataclass(frozen=True)
class Source:
    root: Path
    """The folder named, or the one that holds the file named."""
    files: list[str]
    """Everything under the folder, or just the file."""
    pictures: PictureFinder

    def ending(self, *suffixes: str) -> list[Path]:
        return [Path(name) for name in self.files if name.lower().endswith(suffixes)]

    def split_by_folder(self, path: Path) -> str | None:
        """The split that a folder between the root and `path` is named after."""
        if not path.is_relative_to(self.root):
            return None
        return split_of(path.parent.relative_to(self.root).parts)

    def split_of_file(self, path: Path) -> str | None:
        """For a file that labels many pictures, whose own name may say."""
        return self.split_by_folder(path) or split_named(path.name)


def start_of(path: Path, count: int = 4096) -> bytes:
    """The first bytes, less the zeros that would hide UTF-16 text."""
    with path.open("rb") as file:
        return file.read(count).replace(b"\0", b"")


def looks_like(path: Path, *words: bytes) -> bool:
    """Whether any is in the file. Nothing is parsed, so a damaged file is read and named."""
    check_size(path, MAX_LABEL_BYTES)
    return mentions(path, *words)


def read_xml(path: Path, most: int) -> Element:
    check_size(path, most)
    try:
        root: Element = ElementTree.parse(path).getroot()
    except DefusedXmlException:
        raise BoxwrightError(f"{path}: declares XML entities, which are not expanded") from None
    except (ParseError, ValueError, LookupError) as error:
        raise BoxwrightError(f"{path}: not valid XML: {error}") from None
    return root


def number(text: str | None) -> float:
    """With a decimal point or comma. What is no number is NaN, which the box checks report."""
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        return float("nan")
