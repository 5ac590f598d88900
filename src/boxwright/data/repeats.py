"""What to do where several entries lead to one picture."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.images import exists
from boxwright.data.entry import Entry
from boxwright.data.sample import Sample

Report = Callable[[object, str], None]


def each_once(
    entries: Sequence[Entry], samples: Sequence[Sample], absent: Collection[str], report: Report
) -> list[int]:
    """The entries to keep. Of two for one file in a split, that is the one that really names it."""
    first: dict[tuple[object, str | None], int] = {}
    repeated: dict[Path, list[str]] = defaultdict(list)
    for index in _without_copied_files(entries, report):
        entry = entries[index]
        if entry.file in absent:
            advice = "a namesake lies in another folder; if it is meant, name that with --images"
            report(entry.label_file, f"{_missing(entry)} ({advice})")
            continue
        other = first.setdefault((entry.file, entry.split), index)
        if other == index:
            continue
        loser, winner = sorted((index, other), key=lambda i: _claim(entries[i]))
        lost, won = entries[loser], entries[winner]
        if _claim(lost) < _claim(won):
            report(lost.label_file, _missing(lost))
        elif all(
            np.array_equal(getattr(samples[loser], f), getattr(samples[winner], f))
            for f in ("boxes", "classes")
        ):
            repeated[lost.label_file].append(lost.name)
        else:
            raise BoxwrightError(
                f"{won.label_file} and {lost.label_file} label {won.file} differently; "
                "keep one, or name the file to read"
            )
        first[entry.file, entry.split] = winner

    in_a_split = {file for file, split in first if split}
    for file in in_a_split:  # the whole list is often kept beside its parts
        if (whole := first.pop((file, None), None)) is not None:
            repeated[entries[whole].label_file].append(entries[whole].name)
    for label_file, names in sorted(repeated.items()):
        report(label_file, f"labels {some(sorted(names), 3)} a second time; left out")
    return sorted(first.values())


def _missing(entry: Entry) -> str:
    return f"the picture {entry.written or entry.label_file.stem} is missing; left out"


def _claim(entry: Entry) -> tuple[bool, int]:
    """How surely an entry means the file that was found for it."""
    file = Path(str(entry.file))
    if entry.written:
        parts = PureWindowsPath(entry.written).parts
        return file.name == parts[-1], len(set(parts) & set(file.parts))
    label = entry.label_file
    return file.stem == label.stem, len(set(label.parent.parts) & set(file.parts))


def _without_copied_files(entries: Sequence[Entry], report: Report) -> Sequence[int]:
    """Leave out a label file that only repeats others.

    It joins several, as `trainval.json` does, or is a copy put where its pictures are not.
    """
    by_file: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.written:
            by_file[str(entry.label_file)].append(entry)
    if not 1 < len(by_file) <= 100:  # more are files for one picture each
        return range(len(entries))
    pictures = {name: {entry.file for entry in own} for name, own in by_file.items()}
    written = {name: {entry.written for entry in own} for name, own in by_file.items()}
    kept = dict(pictures)
    for name, own in sorted(pictures.items(), key=lambda item: -len(item[1])):
        parts = [other for other in kept if pictures[other] < own]
        twins = [other for other in kept if other != name and written[other] == written[name]]
        in_a_split = any(entry.split for entry in by_file[name])
        if in_a_split and own == set().union(*(pictures[part] for part in parts)):
            repeats = parts
        elif twins and not any(map(exists, own)) and any(map(exists, pictures[twins[0]])):
            repeats = twins
        else:
            continue
        report(name, f"only repeats {some(repeats, 3)}; left out")
        del kept[name]
    return [i for i, e in enumerate(entries) if not e.written or str(e.label_file) in kept]
