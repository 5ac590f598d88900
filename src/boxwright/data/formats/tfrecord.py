"""The TF Object Detection API's records, in one file or in shards, with their label map.

Opening verifies every checksum, and notes where each picture lies. Pixels are read when needed.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from google.protobuf.message import DecodeError

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.images import Packed, exists, upright_bytes
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source
from boxwright.data.formats.target import Target
from boxwright.data.shapes import Shape, scaled
from boxwright.data.tensorflow.label_map import (
    LabelMap,
    find_label_map,
    format_label_map,
    read_label_map,
)
from boxwright.data.tensorflow.records import HEADER_BYTES, frame, read_records

LOSES = ("areas",)
_NAME = re.compile(r"\.(tf)?records?(-\d+-of-\d+)?$|-\d{5}-of-\d{5}$|\.tfrec$", re.I)
_SHARD = re.compile(r"(.*-)\d{5}-of-(\d{5})(\.\w+)?")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def label_files(source: Source) -> list[Path]:
    named = [Path(name) for name in source.files if _NAME.search(name[-40:])]
    return [path for path in named if ".data-" not in path.name]  # that is a checkpoint's shard


def read(source: Source, files: list[Path], into: Collector) -> None:
    if len(source.files) > 1:
        _refuse_missing_shards(files)
    for path in files:
        found = find_label_map([path.parent, source.root])
        labels = read_label_map(found) if found else LabelMap({}, {})
        into.declare(labels.names.values())
        into.class_ids.update(labels.names.items())
        for offset, content in read_records(path):
            try:
                _add(content, path, offset, labels, source, into)
            except (DecodeError, ValueError, TypeError) as error:
                raise BoxwrightError(f"{path}, offset {offset}: {error}") from None
    if not into.class_ids and all(map(str.isdecimal, into.classes)):
        into.sort_classes()


def _refuse_missing_shards(files: list[Path]) -> None:
    shards = {
        (path.parent, m[1], m[2], m[3] or "")
        for path in files
        if (m := _SHARD.fullmatch(path.name))
    }
    for folder, start, count, end in shards:
        names = (f"{start}{number:05}-of-{count}{end}" for number in range(int(count)))
        if missing := [name for name in names if not (folder / name).exists()]:
            raise BoxwrightError(f"{folder}: shards are missing: {some(missing, 3)}")


def _features(content: bytes) -> dict[str, list[Any]]:
    from boxwright.data.tensorflow.messages import MESSAGES

    return {
        entry.key.decode().removeprefix("image/"): [
            *(*entry.value.texts.value, *entry.value.floats.value, *entry.value.integers.value)
        ]
        for entry in MESSAGES["Example"].FromString(content).features.feature
    }


def _add(
    content: bytes, path: Path, offset: int, labels: LabelMap, source: Source, into: Collector
) -> None:
    given, split = _features(content), source.split_of_file(path)

    def first(name: str, default: Any) -> Any:
        value = (given.get(name) or [default])[0]
        return value if isinstance(value, type(default)) else default

    name, encoded = first("filename", b"").decode(errors="replace"), first("encoded", b"")
    if not (name or encoded):
        raise ValueError("the record has no image/encoded, so it is not a detection example")
    picture: str | Packed
    if encoded:
        start = offset + HEADER_BYTES + content.index(encoded)
        own = PureWindowsPath(name).name or f"{offset}.jpg"
        picture = Packed(str(path / str(offset) / own), path, start, len(encoded))
    else:
        picture = source.pictures.locate(name, path, split)
    size = first("width", 0), first("height", 0)
    source_id = first("source_id", b"").decode(errors="replace")
    index = into.add_picture(
        picture, size, path, split, source_id if source_id.isdecimal() else None
    )

    corners = [given.get(f"object/bbox/{corner}", []) for corner in _CORNERS]
    count = len(corners[0])
    texts = [bytes.decode(text) for text in given.get("object/class/text", [])]
    numbers = given.get("object/class/label", [])
    if any(len(column) != count for column in (*corners, texts or numbers)):
        raise ValueError("the record's lists of corners and of classes differ in length")
    if any(min(map(abs, box[2:])) > 2 for box in zip(*corners, strict=True)):
        raise ValueError("these boxes look like pixels; a record holds shares from 0 to 1")
    if not texts and labels.names and (unknown := set(numbers) - labels.names.keys()):
        raise ValueError(f"the label map has no id {min(unknown)}")
    names = [labels.aliases.get(t, t) for t in texts] or [
        labels.names.get(n, str(n)) for n in numbers
    ]

    def flag(row: int, *keys: str) -> bool:
        return any(any(given.get(f"object/{key}", [])[row : row + 1]) for key in keys)

    for row, (label, *box) in enumerate(zip(names, *corners, strict=True)):
        if index is not None:
            pixels = scaled(tuple(box), *into.size(index))
            flags = flag(row, "difficult"), flag(row, "is_crowd", "group_of")
            into.add(index, [Shape(label, pixels, *flags)])


def write(target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]) -> None:
    from boxwright.data.tensorflow.messages import MESSAGES

    target.write("label_map.pbtxt", format_label_map(classes))
    for split, samples in target.splits.items():
        with target.path(f"{split or 'data'}.record").open("wb") as file:
            for sample in samples:
                encoded, kind = upright_bytes(sample.file) if exists(sample.file) else (b"", "")
                name = str(target.names[sample]).encode()
                shares = sample.boxes / ([sample.width, sample.height] * 2)
                texts = {
                    "encoded": [encoded],
                    "format": [kind.encode()],
                    "filename": [name],
                    "source_id": [str(sample.source_id).encode() if sample.source_id else name],
                    "key/sha256": [hashlib.sha256(encoded).hexdigest().encode()],
                    "object/class/text": [classes[label].encode() for label in sample.classes],
                }
                integers = {
                    "width": [sample.width],
                    "height": [sample.height],
                    "object/class/label": (sample.classes + 1).tolist(),
                    "object/difficult": sample.difficult.astype(int).tolist(),
                    "object/is_crowd": sample.crowd.astype(int).tolist(),
                }
                floats = {f"object/bbox/{c}": shares[:, i].tolist() for i, c in enumerate(_CORNERS)}
                features = [
                    {"key": f"image/{key}".encode(), "value": {form: {"value": values}}}
                    for form, group in (
                        ("texts", texts),
                        ("integers", integers),
                        ("floats", floats),
                    )
                    for key, values in group.items()
                ]
                example = MESSAGES["Example"](features={"feature": features})
                file.write(frame(example.SerializeToString()))
