"""The `Dataset`: labelled pictures with their classes and splits, whatever the format."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from boxwright.core.classes import match_classes
from boxwright.core.errors import BoxwrightError, some
from boxwright.core.files import StrPath
from boxwright.core.images import UNREAD, UNREAD_SUFFIXES
from boxwright.core.inputs import walk_names
from boxwright.core.memory import no_cycle_collection
from boxwright.data.archive import is_archive, unpacked
from boxwright.data.collector import Collector
from boxwright.data.formats import IN_SHARES, READERS
from boxwright.data.formats.source import Source
from boxwright.data.formats.text_files import TextFiles
from boxwright.data.pictures import PictureFinder
from boxwright.data.recognise import recognise
from boxwright.data.sample import Problem, Sample
from boxwright.data.splits import SPLITS, split_named

_LISTS = ("train.txt", "valid.txt", "obj.names")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Holds the labels; pictures are read when they are needed."""

    source: Path
    format: str
    classes: tuple[str, ...]
    samples: Sequence[Sample]
    problems: Sequence[Problem] = ()
    """Each fault found in the labels, and what was done about it."""
    class_ids: Mapping[int | str, str] = field(default_factory=dict)
    """The class that each of the label files' own ids stands for."""
    split_class_ids: Mapping[str, Mapping[int | str, str]] = field(default_factory=dict)
    label_files: Sequence[Path] = ()
    unread: Sequence[Path] = ()
    """Label files that could not be read. Each is among the problems."""

    @classmethod
    def open(
        cls,
        path: StrPath,
        images: StrPath | None = None,
        *,
        format: str | None = None,
        rename: Mapping[str, str] | None = None,
        classes: Sequence[str] | None = None,
    ) -> "Dataset":
        """Read a folder, a zip, a label file, or a pattern such as `train.record-?????-of-00010`.

        Args:
            images: Where the pictures are, if they lie elsewhere.
            format: Which to read, where a folder holds several.
            rename: New names for classes. Those given one name are merged.
            classes: Keep only the objects of these, by their new names.
        """
        source = _source(Path(path), None if images is None else Path(images))
        name, files = recognise(source, path, format)
        labels = Collector()
        if others := source.ending(*UNREAD_SUFFIXES):
            labels.report(path, f"{some((file.name for file in others), 50)}: {UNREAD}")
        with no_cycle_collection():
            READERS[name].read(source, files, labels)
            if name not in IN_SHARES:
                _to_pixels(labels, Path(path), name)
            labels.settle_classes(Path(path), rename or {}, classes)
            samples = labels.samples(source.pictures.absent)
        if not samples:
            cause = f" ({labels.problems[0]})" if labels.problems else ""
            raise BoxwrightError(f"{path}: the data set has no pictures{cause}")
        return cls(
            Path(path),
            name,
            tuple(labels.classes),
            samples,
            labels.problems,
            labels.class_ids,
            labels.split_class_ids,
            files,
            labels.unread,
        )

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    def __getitem__(self, index: int) -> Sample:
        return self.samples[index]

    def __repr__(self) -> str:
        return f"<Dataset {self.source}: {len(self)} pictures, {len(self.classes)} classes>"

    @property
    def splits(self) -> tuple[str, ...]:
        """Which of "train", "val" and "test" it has."""
        present = {sample.split for sample in self}
        return tuple(name for name in SPLITS if name in present)

    def split(self, name: str) -> "Dataset":
        """The pictures of "train", "val", "test", "trainval" or "all"."""
        if name.lower() == "all":
            return self
        wanted = {"train", "val"} if name.lower() == "trainval" else {split_named(name)} - {None}
        part = self.having(sample for sample in self if sample.split in wanted)
        if not part:
            choices = ", ".join([*self.splits, "all"])
            raise BoxwrightError(f"{self.source}: no split called {name}; choose from {choices}")
        return replace(part, class_ids=self.split_class_ids.get(part.splits[-1], self.class_ids))

    def save(self, out: StrPath, format: str, *, pictures: bool = True) -> list[str]:
        """Write it in any format to a folder. Returns notes on what that format cannot hold."""
        from boxwright.data.convert import convert

        return convert(self, format, Path(out), pictures)

    def having(self, samples: Iterable[Sample]) -> "Dataset":
        """The same data set with other samples."""
        return replace(self, samples=list(samples))

    def with_classes(self, classes: Sequence[str]) -> "Dataset":
        """The same labels, numbered by `classes`, which holds all of this set's."""
        matched = match_classes(self.classes, classes)
        numbers = np.array([matched[name] for name in self.classes], np.int64)
        samples = [msgspec.structs.replace(s, classes=numbers[s.classes]) for s in self]
        return replace(self, classes=tuple(classes), samples=samples)


def as_dataset(data: "Dataset | StrPath") -> Dataset:
    return data if isinstance(data, Dataset) else Dataset.open(data)


def _to_pixels(labels: Collector, path: Path, format: str) -> None:
    if not (scaled := labels.scale_shares()):
        labels.scale_percent(path)
    elif format != "csv":  # where Open Images makes shares usual
        labels.report(path, f"{some(scaled, 3)}: shares of the picture; scaled to pixels")


def _source(path: Path, images: Path | None) -> Source:
    matches = [] if path.exists() or not path.name else sorted(path.parent.glob(path.name))
    if not (path.exists() or matches):
        raise BoxwrightError(f"{path}: no such file or folder")
    if images is not None and not images.is_dir():
        raise BoxwrightError(f"{images}: no such folder of pictures")
    path, images = _absolute(path), images and _absolute(images)
    if is_archive(path):
        source = _source(unpacked(path), images)
        # Many tools export the labels alone, to be put beside the pictures.
        return source if images or source.picture_files() else _source(source.root, path.parent)
    if path.is_file() and path.name.lower() in _LISTS and not _has_boxes(path):
        path = path.parent  # Darknet's lists only point at the labels
    if not path.is_dir():
        named = [str(_absolute(match)) for match in matches or [path]]
        return Source(path.parent, named, PictureFinder(path.parent, None, images))
    files = list(walk_names(path))
    return Source(path, files, PictureFinder(path, files, images))


def _has_boxes(path: Path) -> bool:
    return TextFiles([path]).has_rows(path, "keras")


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would follow links)
