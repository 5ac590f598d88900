"""YOLO: one text file per picture, with class names in `data.yaml` or in a list.

`yolo_pairs` finds each picture's label file, and `yolo_rows` reads it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.files import MAX_SMALL_BYTES, read_lines, read_text, start_of
from boxwright.data.collector import Collector
from boxwright.data.formats.class_lists import listed_names
from boxwright.data.formats.source import Source
from boxwright.data.formats.target import Target
from boxwright.data.formats.text_files import first_lines
from boxwright.data.formats.yolo_pairs import Pair, locate, pair_by_config, pair_by_name
from boxwright.data.formats.yolo_rows import Rows, are_pixels, numbers_in

LOSES = ("difficult flags", "crowd flags", "areas", "pictures in no split")
_MAX_YAML_BYTES = 2 << 20
_KEY = re.compile(rb"(?:^|[^\w-])(names|nc|train)\W?\s*[:=]", re.M)
_UNLABELLED = (
    "{count} have no label file ({names}); left out, not taught as empty "
    "(give each picture that shows nothing an empty label file)"
)


def label_files(source: Source) -> list[Path]:
    """The files that describe the set, or else its label files."""
    configs = list(filter(_describes_a_set, source.ending(".yaml", ".yml", ".data")))
    texts = source.text_files
    if any(texts.with_rows("dota")) and not any(texts.with_rows("yolo")):
        return []  # Roboflow puts a data.yaml beside DOTA's files
    return configs or texts.label_files("yolo")


def _describes_a_set(path: Path) -> bool:
    keys = set(_KEY.findall(start_of(path, 1 << 16)))
    return b"names" in keys or keys == {b"nc", b"train"}


def is_stray(source: Source) -> bool:
    """Whether what was found is a list of anchors or the like, and labels one picture at most."""
    if len(source.text_files.label_files("yolo")) == 1 and len(source.picture_files()) > 1:
        return True
    for path in filter(source.has_picture, source.text_files.with_rows("yolo")):
        for line in first_lines(path):
            with suppress(ValueError):
                if not are_pixels(numbers_in(line)[1:]):
                    return False
    return True


def read(source: Source, files: list[Path], into: Collector) -> None:
    if files[0].suffix.lower() == ".txt":
        names, pose, pairs = listed_names(source), None, pair_by_name(source, files, into)
    else:
        path = _only_config(files)
        config = _read_darknet(path) if path.suffix.lower() == ".data" else _read_config(path)
        names, pose = _config_names(config, path, source), "kpt_shape" in config
        pairs = pair_by_config(source, config, path, into)
    into.declare(names.values())
    into.class_ids.update(names.items())
    rows = Rows(names, pose, into)
    for picture, label_file, split in _without_unlabelled(pairs, source, into):
        if label_file is None:
            into.add_picture(picture, None, source.root, split)
            continue
        for _, text in into.readable([label_file], lambda path: read_text(path, MAX_SMALL_BYTES)):
            if (index := into.add_picture(picture, None, label_file, split)) is not None:
                rows.read(text, label_file, index)
    rows.finish(source.root)
    if not names:
        into.sort_classes()
        into.class_ids.update({int(name): name for name in into.classes})


def _without_unlabelled(pairs: Iterable[Pair], source: Source, into: Collector) -> list[Pair]:
    """A few pictures without a label file are negatives. Many were never labelled."""
    pairs, by_split = list(pairs), defaultdict(list)
    for pair in pairs:
        by_split[pair.split].append(pair)
    unfinished = set()
    for split, own in by_split.items():
        bare = [Path(pair.picture) for pair in own if not pair.label_file]
        place = bare[0].parent if bare else source.root
        if not into.are_negatives(place, [path.name for path in bare], len(own), _UNLABELLED):
            unfinished.add(split)
    return [pair for pair in pairs if pair.label_file or pair.split not in unfinished]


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
    names = locate(config.get("names", ""), ".", path.parent)
    if names is None or not names.is_file():
        raise BoxwrightError(f"{path}: its file of names, {config.get('names')}, is not there")
    return config | {"names": read_lines(names)}


def _config_names(config: dict[str, Any], path: Path, source: Source) -> dict[int, str]:
    names, count = config.get("names"), config.get("nc")
    if not names and isinstance(count, str) and count.isdecimal() and len(count) < 6:
        return listed_names(source) or {number: str(number) for number in range(int(count))}
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and isinstance(name, str) for key, name in names.items()
    ):
        raise BoxwrightError(f"{path}: names must be a list, or map class numbers to names")
    return dict(sorted((int(key), name) for key, name in names.items()))


def _numbers(classes: Sequence[str], class_ids: Mapping[int | str, str]) -> list[int]:
    """Classes that have only a number keep it, gaps and all."""
    bare = all(re.fullmatch(r"0|[1-9][0-9]{0,3}", name) for name in classes)
    if bare and all(str(key) == name for key, name in class_ids.items()):
        return list(map(int, classes))
    return list(range(len(classes)))


def write(target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]) -> None:
    numbers = np.array(_numbers(classes, class_ids), int)
    for sample, name in target.names.items():
        shares = sample.boxes / ([sample.width, sample.height] * 2)
        lines = [
            f"{label} {(x1 + x2) / 2:.8f} {(y1 + y2) / 2:.8f} {x2 - x1:.8f} {y2 - y1:.8f}\n"
            for label, (x1, y1, x2, y2) in zip(
                numbers[sample.classes], shares.tolist(), strict=True
            )
        ]
        target.write(f"labels/{sample.split or 'train'}/{name.stem}.txt", "".join(lines))
        target.add_picture(sample, f"images/{sample.split or 'train'}")
    config = {split or "train": f"images/{split or 'train'}" for split in target.splits}
    listed = {n: str(n) for n in range(max(numbers, default=0))} | dict(
        zip(numbers.tolist(), classes, strict=True)
    )
    names = {"nc": len(listed), "names": listed}
    target.write(
        "data.yaml", yaml.safe_dump({**config, **names}, allow_unicode=True, sort_keys=False)
    )
