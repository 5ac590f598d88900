"""The `Dataset`: labelled pictures with their classes and splits, whatever the format."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import StrPath, walk
from boxwright.data.collector import Collector
from boxwright.data.formats import DERIVED, FORMATS
from boxwright.data.formats.source import Source
from boxwright.data.pictures import PictureFinder
from boxwright.data.sample import Problem, Sample
from boxwright.data.splits import SPLITS, split_named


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

    @classmethod
    def open(
        cls, path: StrPath, images: StrPath | None = None, *, format: str | None = None
    ) -> "Dataset":
        """Read a folder or a label file. `images` is for pictures that lie elsewhere."""
        source = _source(Path(path), None if images is None else Path(images))
        if format is not None and format not in FORMATS:
            raise BoxwrightError(f"unknown format {format}; choose from {', '.join(FORMATS)}")
        names = [format] if format else list(FORMATS)
        found = {name: files for name in names if (files := FORMATS[name].label_files(source))}
        if not found:
            raise BoxwrightError(f"{path}: no labels found (looked for {', '.join(names)})")
        found = {name: found[name] for name in found if name not in DERIVED} or found
        if len(found) > 1:
            examples = "; ".join(f"{name}: {files[0]}" for name, files in found.items())
            raise BoxwrightError(
                f"{path}: holds labels in several formats ({examples}); choose one with --format"
            )
        ((name, files),) = found.items()
        labels = Collector()
        FORMATS[name].read(source, files, labels)
        samples = labels.samples()
        if not samples:
            cause = f" ({labels.problems[0]})" if labels.problems else ""
            raise BoxwrightError(f"{path}: the data set has no pictures{cause}")
        return cls(
            Path(path), name, tuple(labels.classes), samples, labels.problems, labels.class_ids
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
        return part

    def having(self, samples: Iterable[Sample]) -> "Dataset":
        """The same data set with other samples."""
        return replace(self, samples=list(samples))

    def with_classes(self, classes: Sequence[str]) -> "Dataset":
        """The same labels, numbered by `classes`, which holds all of this set's."""
        numbers = np.array([classes.index(name) for name in self.classes], np.int64)
        samples = [msgspec.structs.replace(s, classes=numbers[s.classes]) for s in self]
        return replace(self, classes=tuple(classes), samples=samples)


def as_dataset(data: "Dataset | StrPath") -> Dataset:
    return data if isinstance(data, Dataset) else Dataset.open(data)


def _source(path: Path, images: Path | None) -> Source:
    if not path.exists():
        raise BoxwrightError(f"{path}: no such file or folder")
    if images is not None and not images.is_dir():
        raise BoxwrightError(f"{images}: no such folder of pictures")
    path, images = _absolute(path), images and _absolute(images)
    if path.is_file():
        return Source(path.parent, [path], PictureFinder(path.parent, None, images))
    files = list(walk(path))
    return Source(path, files, PictureFinder(path, files, images))


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would follow links)
