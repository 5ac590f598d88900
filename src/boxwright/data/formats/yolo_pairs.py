"""Which YOLO label file goes with which picture, and in which split."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.files import read_lines
from boxwright.core.images import SUFFIXES, exists
from boxwright.core.inputs import walk, walk_names
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source
from boxwright.data.splits import split_named

_IMAGES = re.compile(r"(.*[/\\])images(?=[/\\])", re.I | re.S)


class Pair(NamedTuple):
    picture: str
    label_file: Path | None
    split: str | None


def pair_by_name(source: Source, files: list[Path], into: Collector) -> Iterator[Pair]:
    labels: dict[str, Path] = {}
    listed: dict[str | None, str | None] = {}
    source.expect_own(files)
    for path in files:
        if picture := source.pictures.find_own(path, source.split_by_folder(path)):
            if labels.setdefault(picture, path) != path:
                raise BoxwrightError(f"both {labels[picture]} and {path} label {picture}; keep one")
        elif source.text_files.has_rows(path, "yolo"):
            into.report(path, "no picture has this name; left out")
        elif split := split_named(path.stem):
            listed |= {source.pictures.find(line, path): split for line in read_lines(path)}
    if not labels:
        raise BoxwrightError(
            f"{source.root}: no pictures found for these YOLO labels ({some(files, 1)}); "
            "say where they are with --images"
        )
    # Only beside labelled pictures is an unlabelled one a negative, not a plot or another set.
    folders = set(map(os.path.dirname, labels))
    beside = (p for p in source.pictures.all() if os.path.dirname(p) in folders)  # noqa: PTH120
    for picture in sorted({*labels, *beside}, key=lambda name: name.split(os.sep)):  # noqa: PTH206
        label_file = labels.get(picture)
        split = listed.get(picture) or source.split_of_pair(label_file or Path(picture), picture)
        yield Pair(picture, label_file, split)


def pair_by_config(
    source: Source, config: dict[str, Any], path: Path, into: Collector
) -> Iterator[Pair]:
    entries = [
        (split, entry)
        for key, value in config.items()
        if key.isalpha() and (split := split_named(key))
        for entry in (value if isinstance(value, list) else [value])
        if isinstance(entry, str) and entry not in ("", "null", "~")
    ]
    base = config["path"] if isinstance(config.get("path"), str) else "."
    places = [(s, e, locate(e, base, path.parent)) for s, e in entries]
    if not any(place for _, _, place in places):  # the paths are of no use: go by the layout
        whole = Source(source.root, list(walk_names(path.parent)), source.pictures)
        yield from pair_by_name(whole, whole.ending(".txt"), into)
        return
    seen, pairs = set(), []
    for split, entry, place in sorted(places, key=lambda item: item[0] != "train"):
        if place is None:
            into.report(path, f"the {split} pictures, {entry}, are not there; left out")
        elif place in seen:
            into.report(path, f"{split} repeats {entry}, so it is no split of its own; left out")
        else:
            seen.add(place)
            pairs += _pairs_in(place, split, source, path.parent, into)
    yield from pairs
    yield from _unlisted(pairs, source, path, into)


def _pairs_in(place: Path, split: str, source: Source, home: Path, into: Collector) -> list[Pair]:
    """`place` is a folder of pictures, or a file that lists them."""
    if place.is_dir():
        pictures = [name for name in walk_names(place) if name.lower().endswith(tuple(SUFFIXES))]
    else:
        source.pictures.expect(names := read_lines(place))
        pictures = [source.pictures.locate(name, place, split) for name in names]
    labels = [_label_file(picture) for picture in pictures]
    if pictures and not any(labels):  # the labels lie elsewhere
        files = [p for p in walk(home) if p.suffix.lower() == ".txt"]
        source.expect_own(files)
        own = [p for p in files if source.split_by_folder(p) in (None, split)]
        found = {source.pictures.find_own(p, split): p for p in own}
        labels = [found.get(picture) for picture in pictures]
    if pictures and not any(labels):
        into.report(place, "no label file has the name of any of these pictures; left out")
        return []
    for folder in {label.parent for label in labels if label} if place.is_dir() else ():
        for orphan in sorted(set(folder.glob("*.[tT][xX][tT]")).difference(labels)):
            if source.text_files.has_rows(orphan, "yolo"):
                into.report(orphan, "no picture has this name; left out")
    return [Pair(p, label, split) for p, label in zip(pictures, labels, strict=True)]


def _unlisted(pairs: list[Pair], source: Source, config: Path, into: Collector) -> list[Pair]:
    """The labelled pictures in the folder of a split that the description leaves out."""
    listed, splits = {pair.picture for pair in pairs}, {pair.split for pair in pairs}
    others = [
        Pair(picture, _label_file(picture), source.split_by_folder(picture))
        for picture in source.pictures.all()
        if picture not in listed and len(source.files) > 1
    ]
    labelled = [pair for pair in others if pair.label_file]
    found = {pair.split for pair in labelled if source.pictures.splits.of(pair.picture, sure=True)}
    if left := [Path(pair.picture).name for pair in labelled if pair.split not in found - splits]:
        into.report(config, f"does not list the labelled pictures {some(left, 3)}; left out")
    folders = {Path(pair.picture).parent for pair in labelled if pair.split in found - splits}
    return [pair for pair in others if Path(pair.picture).parent in folders]


def locate(entry: str, base: str, home: Path) -> Path | None:
    """A path from `data.yaml`. Exports add `../`, and sets are moved, so its tail may be enough."""
    written = PureWindowsPath(entry)
    parts = [part for part in written.parts if part != ".." and part != written.anchor]
    shortest = min(2, len(parts))  # "images" alone could be any split's
    tails = [home.joinpath(*parts[start:]) for start in range(len(parts) - shortest + 1)]
    exact = home / PureWindowsPath(base).as_posix() / written.as_posix()
    places = (tails[0], Path(os.path.normpath(exact)), exact, *tails[1:])
    return next((place for place in places if place.exists()), None)


def _label_file(picture: str) -> Path | None:
    """`labels` stands where the path's last `images` does; or the file lies beside the picture."""
    stems = [picture.rpartition(".")[0]]
    if match := _IMAGES.match(stems[0]):
        stems[:0] = [match[1] + name + stems[0][match.end() :] for name in ("labels", "Labels")]
    found = next(filter(exists, (stem + end for stem in stems for end in (".txt", ".TXT"))), None)
    return Path(found) if found else None
