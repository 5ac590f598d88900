"""COCO JSON: one file, or one per split."""

import codecs
from pathlib import Path

import msgspec

from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.images import read_size
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source
from boxwright.data.splits import split_named

Id = int | str


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    area: float | None = None
    iscrowd: bool | None = None
    difficult: bool | None = None
    score: float | None = None


class Category(msgspec.Struct):
    id: Id
    name: str


class Document(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[Annotation] = []


def label_files(source: Source) -> list[Path]:
    files = source.ending(".json")
    if len(files) > 1:  # the official download keeps other tasks' labels beside the boxes
        other_tasks = ("captions_", "person_keypoints_", "panoptic_", "stuff_")
        files = [path for path in files if not path.name.startswith(other_tasks)]
    return [path for path in files if _looks_like_coco(path.read_bytes())]


def read(source: Source, files: list[Path], into: Collector) -> None:
    splits = [source.split_by_folder(path) or split_named(path.stem) for path in files]
    for path, split in zip(files, splits, strict=True):
        try:
            content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
            document = msgspec.json.decode(content, type=Document, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BoxwrightError(f"{path}: not valid COCO JSON: {error}") from None
        if len(files) > 1 and any(note.score is not None for note in document.annotations):
            into.report(path, "holds scores, so detections and not labels; left out")
        else:
            _add(document, path, split, source, into)


def _looks_like_coco(content: bytes) -> bool:
    """Without parsing, so that a damaged file is read, and its fault named."""
    return b'"images"' in content and (b'"categories"' in content or b'"annotations"' in content)


def _add(
    document: Document, path: Path, split: str | None, source: Source, into: Collector
) -> None:
    names: dict[Id, str] = {}
    for category in document.categories:
        if names.setdefault(category.id, category.name) != category.name:
            raise BoxwrightError(f"{path}: category id {category.id} is given two names")
    into.declare(names.values())
    into.class_ids |= names

    pictures: dict[Id, int] = {}
    # In id order, as the reference evaluation breaks ties between scores.
    for image in sorted(document.images, key=lambda i: (isinstance(i.id, str), i.id)):
        if image.id in pictures:
            raise BoxwrightError(f"{path}: image id {image.id} is used twice")
        found = source.pictures.find(image.file_name, path, split)
        picture = found or source.pictures.expected(image.file_name)
        try:
            size = (
                (image.width, image.height) if image.width and image.height else read_size(picture)
            )
        except PictureError as error:
            into.report(path, f"{error}; left out")
            continue
        pictures[image.id] = into.add_picture(picture, size, path, split, image.id)

    for index, note in enumerate(document.annotations):
        if note.image_id not in pictures:
            into.report(
                path, f"annotation {index} has the unknown image {note.image_id!r}; left out"
            )
        elif note.category_id not in names:
            raise BoxwrightError(
                f"{path}: annotation {index} has category {note.category_id!r}, "
                "which is not among the file's categories"
            )
        else:
            x, y, width, height = note.bbox
            into.add_box(
                pictures[note.image_id],
                names[note.category_id],
                (x, y, x + width, y + height),
                area=note.area,
                difficult=bool(note.difficult),
                crowd=bool(note.iscrowd),
            )
