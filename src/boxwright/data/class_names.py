"""Renaming, merging and picking classes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from boxwright.core.classes import class_key, match_classes
from boxwright.core.errors import BoxwrightError, EncodingError, some
from boxwright.data.numbers import as_ids


def final_names(
    counts: Mapping[str, int], rename: Mapping[str, str], pick: Sequence[str] | None
) -> tuple[dict[str, str], list[str]]:
    """What each class that is kept is to be called, and a note on each merge of spellings.

    `counts` has the objects of each class as written.
    """
    spellings = defaultdict(list)
    for name in counts:
        spellings[class_key(name)].append(name)
    _refuse_unknown([old for old in rename if class_key(old) not in spellings], list(counts))
    loosely = {class_key(old): new for old, new in rename.items()}

    names: dict[str, str] = {}
    notes = []
    for key, group in spellings.items():
        usual = " ".join(max(group, key=counts.__getitem__).split())
        names |= {name: rename.get(name, loosely.get(key, usual)) for name in group}
        if len(group) > 1 and key not in loosely:
            notes.append(
                f"the classes {some(map(repr, group))} differ only in case or spacing; "
                f"merged as {usual!r} (to keep them apart, --rename each)"
            )
    names = {name: names[name] for name in counts}
    if pick is None:
        return names, notes
    present = list(dict.fromkeys(names.values()))
    picked = match_classes(pick, present)
    _refuse_unknown([name for name in pick if name not in picked], present)
    wanted = {present[index] for index in picked.values()}
    return {old: new for old, new in names.items() if new in wanted}, notes


def in_order(names: Collection[str]) -> dict[str, str]:
    """What to call each class of a format that lists none: numbers by value, then the rest."""
    ids = as_ids(names)

    def place(name: str) -> tuple[float, str]:
        own = ids.get(name, name)
        return float(own) if own.isdecimal() else float("inf"), own

    return {name: ids.get(name, name) for name in sorted(names, key=place)}


def legible(name: str, path: Path) -> str:
    """For a file that was read past its undecodable bytes, which only a class name cannot bear."""
    if "\ufffd" in name:
        raise EncodingError(
            f"{path}: the class {name!r} is not UTF-8 text, nor in a declared encoding; "
            "save the file as UTF-8"
        )
    return name


def _refuse_unknown(unknown: list[str], known: list[str]) -> None:
    if unknown:
        raise BoxwrightError(f"the data has no class {some(unknown)}; it has {some(known, 30)}")
