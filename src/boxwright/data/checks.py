"""Checks of a data set against its picture files, with the repairs that are obvious."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from boxwright.core import boxes as geometry
from boxwright.core.errors import BoxwrightError, PictureError, some
from boxwright.core.images import (
    MORE_PAGES,
    content_of,
    exists,
    file_bytes,
    has_more_pages,
    read_header,
    read_reduced,
)
from boxwright.core.parallel import cores, ordered_map
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Problem, Sample

log = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 50
_QUICK_BYTES = 200 << 20  # what decodes in a second or two
_KEPT_FIRST = ("test", "val", "train", None)


def warn_of(problems: Iterable[Problem]) -> None:
    distinct = list(dict.fromkeys(problems))
    for problem in distinct[:_PROBLEMS_SHOWN]:
        log.warning("%s", problem)
    if len(distinct) > _PROBLEMS_SHOWN:
        log.warning("%d more; boxwright data check lists them", len(distinct) - _PROBLEMS_SHOWN)


def refuse_missing_pictures(data: Dataset) -> None:
    if missing := [sample.path for sample in data if not exists(sample.file)]:
        raise BoxwrightError(
            f"{data.source}: {len(missing)} of {len(data)} pictures are missing "
            f"({some(missing, 2)}); if they lie elsewhere, say where with --images"
        )


def usable_pictures(data: Dataset, decode: bool | None = None) -> Dataset:
    """`check_pictures` for a run, which needs most. By default it decodes if that is quick."""
    if decode is None:
        decode = sum(file_bytes(sample.file) for sample in data) <= _QUICK_BYTES
    usable = check_pictures(data, decode=decode)
    if 2 * len(usable) < len(data):
        refuse_missing_pictures(data)
        raise BoxwrightError(f"most pictures cannot be used, such as {usable.problems[-1]}")
    return usable


def without_damaged(data: Dataset) -> Dataset:
    """Decode every picture, and name those that fail."""
    sound = check_pictures(data, decode=True)
    warn_of(sound.problems[len(data.problems) :])
    if not sound:
        raise BoxwrightError(f"{data.source}: none of these pictures can be read")
    return sound


def check_pictures(data: Dataset, *, decode: bool, keep_missing: bool = False) -> Dataset:
    """The pictures that open and fit their labels. Each fault becomes a problem."""

    def check(sample: Sample) -> tuple[Sample | None, Problem | None]:
        if keep_missing and not exists(sample.file):
            return sample, None
        try:
            size, orientation = read_header(sample.file)
            paged = has_more_pages(sample.file)
            if decode:
                read_reduced(sample.file, 1)
        except PictureError as error:
            reason = str(error).removeprefix(f"{sample.path}: ")
            return None, Problem(str(sample.path), f"{reason}; left out")
        fitted, problem = _fitted(sample, size, orientation)
        return fitted, problem or (Problem(str(sample.path), MORE_PAGES) if paged else None)

    results = list(ordered_map(check, data, min(cores(), 8) if decode else 0))
    return replace(
        data,
        samples=[sample for sample, _ in results if sample],
        problems=[*data.problems, *(problem for _, problem in results if problem)],
    )


def _fitted(
    sample: Sample, size: tuple[int, int], orientation: int
) -> tuple[Sample | None, Problem | None]:
    labelled = (sample.width, sample.height)
    if size == labelled:
        return sample, None
    across, down = size[0] / sample.width, size[1] / sample.height
    if orientation >= 5 and size == labelled[::-1]:
        boxes, zoom = geometry.turned(sample.boxes, *labelled, orientation), 1.0
        remedy = "before its EXIF turn; boxes turned to fit"
    elif abs(across - down) <= max(1 / sample.width, 1 / sample.height, 1e-3) * (1 + across):
        boxes, zoom = geometry.scale(sample.boxes, across, down), across * down
        remedy = "before it was resized; boxes scaled to fit"
    else:
        boxes, remedy = None, "so its boxes could be anywhere; left out"
    message = f"is {size[0]}×{size[1]}, but was labelled as {labelled[0]}×{labelled[1]}, {remedy}"
    problem = Problem(str(sample.path), message)
    if boxes is None:
        return None, problem
    fitted = {"width": size[0], "height": size[1], "boxes": boxes, "areas": sample.areas * zoom}
    return msgspec.structs.replace(sample, **fitted), problem


def twins(samples: Sequence[Sample]) -> list[list[Sample]]:
    """The groups of pictures that are the same file, byte for byte."""
    alike, same = defaultdict(list), defaultdict(list)
    for sample in samples:
        alike[file_bytes(sample.file), sample.width, sample.height].append(sample)
    for (length, *_), group in alike.items():
        for sample in group if length and len(group) > 1 else ():
            same[hashlib.sha256(content_of(sample.file)).digest()].append(sample)
    return [group for group in same.values() if len(group) > 1]


def without_leaks(data: Dataset) -> Dataset:
    """A picture that is in several splits stays in the one that is most held out."""
    dropped, problems = set(), list(data.problems)
    for group in twins(data.samples):
        kept = min(group, key=lambda sample: _KEPT_FIRST.index(sample.split))
        for sample in group:
            if sample.split != kept.split:
                dropped.add(sample)
                message = f"is also {kept.path.name} of the {kept.split} split"
                own = f"; left out of {sample.split}" if sample.split else "; left out"
                problems.append(Problem(str(sample.path), message + own))
    return replace(data, samples=[s for s in data if s not in dropped], problems=problems)
