"""The lists of names beside formats that give classes by number."""

from collections.abc import Mapping

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.files import read_lines
from boxwright.data.formats.source import Source
from boxwright.data.formats.text_files import is_class_list


def listed_names(source: Source) -> dict[int, str]:
    """From a names file in the data or just above it; with none, classes go by their numbers."""
    inside = source.ending(".txt", ".names", ".labels")
    for files in (inside, source.root.iterdir(), source.root.parent.iterdir()):
        lists = {tuple(read_lines(path)): path for path in sorted(filter(is_class_list, files))}
        # labelImg writes the classes that it has met so far, so an older list starts a newer one.
        longest = max(lists, key=len, default=())
        if any(names != longest[: len(names)] for names in lists):
            raise BoxwrightError(f"these class lists differ: {some(lists.values())}; keep one")
        if longest:
            return dict(enumerate(longest))
    return {}


def class_name(label: float, names: Mapping[int, str], place: str) -> str:
    if not label.is_integer() or label < 0 or (names and label not in names):
        raise BoxwrightError(f"{place}: class {label:g} is not among the {len(names)} names")
    return names[int(label)] if names else str(int(label))
