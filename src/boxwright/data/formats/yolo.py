"""YOLO: one text file per picture, with class names in `data.yaml` or in a list.

A line is a class number, then a centre and a size (or a polygon) as shares of the picture.
A picture with no label file is a negative.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.files import MAX_SMALL_BYTES, read_lines, read_text
from boxwright.core.images import is_picture
from boxwright.core.inputs import walk, walk_names
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source, looks_like, start_of
from boxwright.data.formats.target import Target
from boxwright.data.splits import split_named

LOSES = ("difficult flags", "crowd flags", "areas", "pictures in no split")
_MAX_YAML_BYTES = 2 << 20
_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_NAMES = re.compile(rb"(^|[^\w-])names\W?\s*[:=]", re.M)
_ROW = re.compile(rb"\W*\d+(\.0*)?([ \t,;]+-?[\d.][\d.eE+-]*){4,}[\s,;]*(#.*)?")


def label_files(source: Source) -> list[Path]:
    """The files that describe the set, or else its label files."""
    described = source.ending(".yaml", ".yml", ".data")
    if configs := [
        path
        for path in described
        if looks_like(path, b"names") and _NAMES.search(start_of(path, 1 << 16))
    ]:
        return configs
    texts = [path for path in source.ending(".txt") if path.name.lower() not in _NAME_LISTS]
    return texts if any(map(_has_rows, texts)) else []


def read(source: Source, files: list[Path], into: Collector) -> None:
    config: dict[str, Any] = {}
    if files[0].suffix.lower() == ".txt":
        names, pairs = _listed_names(source), _pair_by_name(source, files, into)
    else:
        path = _only_config(files)
        config = _read_darknet(path) if path.suffix.lower() == ".data" else _read_config(path)
        names, pairs = _config_names(config, path), _pair_by_config(source, config, path, into)
    into.declare(names.values())
    into.class_ids.update(names.items())
    for picture, label_file, split in pairs:
        index = into.add_picture(str(picture), None, label_file or source.root, split)
        if label_file and index is not None:
            _add_boxes(label_file, index, into.size(index), names, "kpt_shape" in config, into)


def _has_rows(path: Path) -> bool:
    return any(map(_ROW.fullmatch, start_of(path).splitlines()))


def _add_boxes(
    path: Path,
    picture: int,
    size: tuple[int, int],
    names: dict[int, str],
    pose: bool,
    into: Collector,
) -> None:
    for number, line in enumerate(read_text(path, MAX_SMALL_BYTES).splitlines(), start=1):
        line = line.partition("#")[0].strip()
        if not line:
            continue
        place = f"{path}, line {number}"
        # Commas part the fields where nothing else does, and are decimal commas otherwise.
        fields = re.split(r"[\s;]+", line.replace(", ", " ").strip(";"))
        fields = line.split(",") if len(fields) == 1 else [f.replace(",", ".") for f in fields]
        try:
            label, *values = map(float, fields)
        except ValueError:
            into.report(place, f"expected numbers, found {line[:60]!r}; left out")
            continue
        if len(values) == 4 or (pose and len(values) > 4):  # keypoints follow a box
            x, y, width, height = values[:4]
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        elif len(values) >= 6 and len(values) % 2 == 0:
            box = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
        else:
            into.report(
                place,
                f"expected a class and 4 numbers or a polygon, not {len(fields)} fields; left out",
            )
            continue
        if min(map(abs, values[:4])) > 2:
            raise BoxwrightError(f"{place}: these look like pixels; YOLO wants shares from 0 to 1")
        if not label.is_integer() or label < 0 or (names and label not in names):
            raise BoxwrightError(f"{place}: class {label:g} is not among the {len(names)} names")
        corners = (box[0] * size[0], box[1] * size[1], box[2] * size[0], box[3] * size[1])
        into.add_box(picture, names.get(int(label), str(int(label))), corners)


def _only_config(files: list[Path]) -> Path:
    usual = [path for path in files if path.stem.lower() in ("data", "dataset", "obj")] or files
    if len(usual) > 1:
        raise BoxwrightError(f"several files describe a data set: {some(usual)}; name one of them")
    return usual[0]


def _read_config(path: Path) -> dict[str, Any]:
    try:
        # BaseLoader keeps every value as text: a class called "no" or "007" stays that.
        config = yaml.load(read_text(path, _MAX_YAML_BYTES), yaml.BaseLoader)
    except RecursionError:
        raise BoxwrightError(f"{path}: is nested too deeply") from None
    except yaml.YAMLError as error:
        raise BoxwrightError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(config, dict):
        raise BoxwrightError(f"{path}: expected keys such as names, train and val")
    return {key.lower(): value for key, value in config.items()}


def _read_darknet(path: Path) -> dict[str, Any]:
    """Darknet's `obj.data`, whose paths start from wherever Darknet was run."""
    pairs = (line.partition("=") for line in read_lines(path))
    config: dict[str, Any] = {key.strip().lower(): value.strip() for key, _, value in pairs}
    for key in config.keys() & {"names", "train", "valid"}:
        beside = path.with_name(PureWindowsPath(config[key]).name or path.name)
        config[key] = beside.name if beside.is_file() else config[key]
    names = _locate(config.get("names", ""), ".", path.parent)
    if names is None or not names.is_file():
        raise BoxwrightError(f"{path}: its file of names, {config.get('names')}, is not there")
    return config | {"names": read_lines(names)}


def _config_names(config: dict[str, Any], path: Path) -> dict[int, str]:
    names = config.get("names")
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and isinstance(name, str) for key, name in names.items()
    ):
        raise BoxwrightError(f"{path}: names must be a list, or map class numbers to names")
    return dict(sorted((int(key), name) for key, name in names.items()))


def _listed_names(source: Source) -> dict[int, str]:
    """From a names file in the data or just above it; with none, classes go by their numbers."""
    for files in (source.ending(".txt", ".names", ".labels"), sorted(source.root.parent.iterdir())):
        lists = {
            tuple(read_lines(path)): path
            for path in files
            if path.name.lower() in _NAME_LISTS or path.suffix.lower() == ".names"
        }
        if len(lists) > 1:
            raise BoxwrightError(f"these class lists differ: {some(lists.values())}; keep one")
        if lists:
            return dict(enumerate(next(iter(lists))))
    return {}


_Pair = tuple[Path, Path | None, str | None]  # picture, label file, split


def _pair_by_name(source: Source, files: list[Path], into: Collector) -> Iterator[_Pair]:
    labels: dict[Path, Path] = {}
    listed: dict[str | None, str | None] = {}
    for path in files:
        if found := source.pictures.find(
            f"{path.stem}.jpg", path, source.split_by_folder(path), guessed=True
        ):
            if labels.setdefault(picture := Path(found), path) != path:
                raise BoxwrightError(f"both {labels[picture]} and {path} label {picture}; keep one")
        elif _has_rows(path):
            into.report(path, "no picture has this name; left out")
        elif split := split_named(path.stem):
            listed |= {source.pictures.find(line, path): split for line in read_lines(path)}
    if not labels:
        raise BoxwrightError(
            f"{source.root}: no pictures found for these YOLO labels; "
            "say where they are with --images"
        )
    # Only beside labelled pictures is an unlabelled one a negative, not a plot or another set.
    folders = {picture.parent for picture in labels}
    for picture in sorted(
        {*labels, *(p for p in map(Path, source.pictures.all()) if p.parent in folders)}
    ):
        label_file = labels.get(picture)
        yield (
            picture,
            label_file,
            listed.get(str(picture)) or source.split_by_folder(label_file or picture),
        )


def _pair_by_config(
    source: Source, config: dict[str, Any], path: Path, into: Collector
) -> Iterator[_Pair]:
    entries = [
        (split, entry)
        for key, value in config.items()
        if key.isalpha() and (split := split_named(key))
        for entry in (value if isinstance(value, list) else [value])
        if isinstance(entry, str) and entry not in ("", "null", "~")
    ]
    base = config["path"] if isinstance(config.get("path"), str) else "."
    places = [(s, e, _locate(e, base, path.parent)) for s, e in entries]
    if not any(place for _, _, place in places):  # the paths are of no use: go by the layout
        whole = Source(source.root, list(walk_names(path.parent)), source.pictures)
        yield from _pair_by_name(whole, whole.ending(".txt"), into)
        return
    seen = set()
    for split, entry, place in sorted(places, key=lambda item: item[0] != "train"):
        if place is None:
            into.report(path, f"the {split} pictures, {entry}, are not there; left out")
            continue
        if place in seen:
            into.report(path, f"{split} repeats {entry}, so it is no split of its own; left out")
            continue
        seen.add(place)
        if place.is_dir():
            pictures = list(filter(is_picture, walk(place)))
        else:
            pictures = [Path(source.pictures.locate(n, place, split)) for n in read_lines(place)]
        labels = [_label_file(picture) for picture in pictures]
        if pictures and not any(labels) and not place.is_dir():  # the pictures lie elsewhere
            nearby = {p.stem: p for p in walk(path.parent) if p.suffix.lower() == ".txt"}
            labels = [nearby.get(picture.stem) for picture in pictures]
        if pictures and not any(labels):
            into.report(place, "none of these pictures has a label file; left out")
            continue
        yield from (
            (picture, label, split) for picture, label in zip(pictures, labels, strict=True)
        )
        for folder in {label.parent for label in labels if label} if place.is_dir() else ():
            for orphan in sorted(set(folder.glob("*.txt")).difference(labels)):
                if _has_rows(orphan):
                    into.report(orphan, "no picture has this name; left out")


def _locate(entry: str, base: str, home: Path) -> Path | None:
    """A path from `data.yaml`. Exports add `../`, and sets are moved, so its tail may be enough."""
    written = PureWindowsPath(entry)
    parts = [part for part in written.parts if part != ".." and part != written.anchor]
    shortest = min(2, len(parts))  # "images" alone could be any split's
    tails = [home.joinpath(*parts[start:]) for start in range(len(parts) - shortest + 1)]
    exact = home / PureWindowsPath(base).as_posix() / written.as_posix()
    return next((place for place in (tails[0], exact, *tails[1:]) if place.exists()), None)


def _label_file(picture: Path) -> Path | None:
    """`labels` stands where the path's last `images` does; or the file lies beside the picture."""
    folders = [picture.parent]
    parts = picture.parent.parts
    if swaps := [index for index, part in enumerate(parts) if part.lower() == "images"]:
        before, after = parts[: swaps[-1]], parts[swaps[-1] + 1 :]
        folders[:0] = [Path(*before, name, *after) for name in ("labels", "Labels")]
    found = (folder / f"{picture.stem}{end}" for folder in folders for end in (".txt", ".TXT"))
    return next((path for path in found if path.is_file()), None)


def write(target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]) -> None:
    for sample, name in target.names.items():
        shares = sample.boxes / ([sample.width, sample.height] * 2)
        lines = [
            f"{label} {(x1 + x2) / 2:.8f} {(y1 + y2) / 2:.8f} {x2 - x1:.8f} {y2 - y1:.8f}\n"
            for label, (x1, y1, x2, y2) in zip(sample.classes, shares.tolist(), strict=True)
        ]
        target.write(f"labels/{sample.split or 'train'}/{name.stem}.txt", "".join(lines))
        target.add_picture(sample, f"images/{sample.split or 'train'}")
    config = {split or "train": f"images/{split or 'train'}" for split in target.splits}
    names = {"nc": len(classes), "names": dict(enumerate(classes))}
    target.write(
        "data.yaml", yaml.safe_dump({**config, **names}, allow_unicode=True, sort_keys=False)
    )
