"""The files in a folder of inputs: the user's own, without what Boxwright wrote among them."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from boxwright.core.files import write_bytes
from boxwright.core.model_folder import CHECKPOINT, INFO, RUN_FILES
from boxwright.core.outputs import BOXES, DRAWING, MODEL, SCORES, SUMMARY, Kind

log = logging.getLogger(__name__)

OWN_SET = ".boxwright-output"
"""In a data set that Boxwright made from pictures which may lie around it."""
_HAS_DRAWINGS = ".boxwright-drawings"
_DRAWN_AS = (".jpg", ".jpeg", ".png", ".mp4")
_NO_DATA = re.compile(
    r"(\.(md|html?|pdf|log|py|ipynb|sh|onnx|db|ini)|[/\\](readme|licen[cs]e|notes)(\.txt)?)$", re.I
)
_SAMPLED = 8  # files in a folder: opening every one would slow a large set down


def mark_own_set(folder: Path) -> None:
    note = "Boxwright wrote this data set. Delete this file to read it with the folder around it.\n"
    write_bytes(folder / OWN_SET, note.encode())


def mark_drawings_in(folder: Path) -> None:
    """Mark a folder that also holds other pictures, so that `walk` checks every file in it."""
    names = (name for name in next(os.walk(folder), ("", [], []))[2] if _may_be_drawn(name))
    if not all(_is_own(str(folder / name), DRAWING) for name in names):
        note = "This file keeps Boxwright's drawings in this folder out of data sets.\n"
        write_bytes(folder / _HAS_DRAWINGS, note.encode())


def walk(folder: Path) -> Iterator[Path]:
    return map(Path, walk_names(folder))


def walk_names(folder: Path) -> Iterator[str]:
    """Every file below `folder` in name order, following links, less hidden and system files.

    Boxwright's outputs are left out. In a folder that holds no other data, its data sets are
    what was asked for, or failing those its drawings.
    """
    sets: list[Path] = []
    drawings: list[str] = []
    empty = True
    for names in _walk(folder, sets, drawings):
        empty = empty and all(map(_NO_DATA.search, names))
        yield from names
    if empty and not sets:
        yield from drawings
    for own in sets:
        if empty:
            yield from walk_names(own)
        else:
            log.warning(
                "%s: Boxwright wrote this data set, so it is left out; name it, or delete its %s "
                "file",
                *(own, OWN_SET),
            )


def _walk(folder: Path, sets: list[Path], drawings: list[str]) -> Iterator[list[str]]:
    """The user's files in each folder. What is passed over is added to the two lists."""
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:  # a link back to somewhere already walked
            folders.clear()
            continue
        if seen and OWN_SET in names:
            sets.append(Path(parent))
            folders.clear()
            continue
        seen.add(real)
        base = os.path.join(parent, "")  # noqa: PTH118
        of_model = INFO in names and _is_own(base + INFO, MODEL)
        skipped = {"__MACOSX"}
        if CHECKPOINT in folders and (of_model or ".lock" in names):  # it may hold tiles
            skipped.add(CHECKPOINT)
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in skipped)

        files = [base + name for name in sorted(names) if not name.startswith(".")]
        drawn = _own(list(filter(_may_be_drawn, files)), [DRAWING], _HAS_DRAWINGS in names)
        texts = [file for file in files if file.endswith((".json", ".jsonl"))]
        own = {*drawn, *_own(texts, [BOXES, SCORES, SUMMARY])}
        own.update(base + name for name in RUN_FILES if of_model)
        drawings += drawn
        yield [file for file in files if file not in own] if own else files


def _may_be_drawn(name: str) -> bool:
    return name.lower().endswith(_DRAWN_AS)


def _own(files: list[str], kinds: list[Kind], check_all: bool = False) -> list[str]:
    """Those of these kinds. A folder with many is searched only if a sample has one."""
    if len(files) > _SAMPLED and not check_all:
        sample = [*files[:: len(files) // _SAMPLED], files[-1]]
        if not any(_is_own(file, *kinds) for file in sample):
            return []
    return [file for file in files if _is_own(file, *kinds)]


def _is_own(file: str, *kinds: Kind) -> bool:
    with suppress(OSError):  # whoever reads it will say what is wrong
        return os.path.isfile(file) and any(k.matches(file) for k in kinds)  # noqa: PTH113
    return False
