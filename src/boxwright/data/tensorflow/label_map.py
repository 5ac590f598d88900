"""Label maps: the TF Object Detection API's class ids and names."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from boxwright.core.errors import BoxwrightError, some
from boxwright.data.tensorflow.text import read_message


class LabelMap(NamedTuple):
    names: dict[int, str]
    """By id: the display name where there is one."""
    aliases: dict[str, str]
    """From each name, and each display name, to the latter."""


def read_label_map(path: Path) -> LabelMap:
    names: dict[int, str] = {}
    aliases: dict[str, str] = {}
    for item in read_message(path).children("item"):
        number, plain = item.get("id", -1), item.get("name", "")
        name = item.get("display_name", "") or plain
        if number == 0 and "background" in (plain.lower(), name.lower()):
            continue
        if number < 1 or not name:
            raise item.error("an item needs a name, and an id of 1 or more")
        if names.setdefault(number, name) != name and "display_name" not in item:
            raise item.error(f"the id {number} is given to both {names[number]} and {name}")
        aliases |= {plain: names[number], name: names[number]}
    if not names:
        raise BoxwrightError(f"{path}, line 1: not a label map, as it has no item")
    return LabelMap(dict(sorted(names.items())), aliases)


def find_label_map(folders: Iterable[Path]) -> Path | None:
    """The label map in the first of `folders` that has one."""
    for folder in folders:
        found = sorted(filter(is_label_map, folder.iterdir() if folder.is_dir() else ()))
        if len({tuple(read_label_map(path).names.items()) for path in found}) > 1:
            raise BoxwrightError(f"these label maps differ: {some(found)}; keep one")
        if found:
            return found[0]
    return None


def format_label_map(classes: Sequence[str]) -> str:
    def quoted(name: str) -> str:
        return "".join(f"\\{ord(c):03o}" if c in '"\\' or c < " " else c for c in name)

    return "".join(
        f'item {{\n  id: {number}\n  name: "{quoted(name)}"\n}}\n'
        for number, name in enumerate(classes, start=1)
    )


def is_label_map(path: Path) -> bool:
    """A training folder also has a graph.pbtxt."""
    named = path.suffix.lower() == ".pbtxt" or "label_map" in path.name.lower()
    if not (named and path.is_file()):
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    return b"item" in start and not start.startswith(b"node")
