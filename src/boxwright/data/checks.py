"""Checks of a data set against its picture files."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from boxwright.core.errors import BoxwrightError, PictureError, some
from boxwright.core.images import read_size
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Problem

log = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 50


def warn_of(problems: Iterable[Problem]) -> None:
    distinct = list(dict.fromkeys(problems))
    for problem in distinct[:_PROBLEMS_SHOWN]:
        log.warning("%s", problem)
    if len(distinct) > _PROBLEMS_SHOWN:
        log.warning("%d more problems are not shown", len(distinct) - _PROBLEMS_SHOWN)


def refuse_missing_pictures(data: Dataset) -> None:
    if missing := [sample.path for sample in data if not sample.path.is_file()]:
        raise BoxwrightError(
            f"{data.source}: {len(missing)} of {len(data)} pictures are missing "
            f"({some(missing, 2)}); if they lie elsewhere, say where with --images"
        )


def usable_pictures(data: Dataset) -> Dataset:
    """The pictures that open and have the size that their labels say; the rest become problems."""
    kept, problems = [], list(data.problems)
    for sample in data:
        try:
            width, height = read_size(sample.path)
        except PictureError as error:
            problems.append(Problem(str(data.source), f"{error}; left out"))
            continue
        if (width, height) == (sample.width, sample.height):
            kept.append(sample)
        else:
            sizes = f"is {width}×{height}, but was labelled as {sample.width}×{sample.height}"
            problems.append(
                Problem(str(sample.path), f"{sizes}, so its boxes may be off; left out")
            )
    if 2 * len(kept) < len(data):
        refuse_missing_pictures(data)
        raise BoxwrightError(f"most pictures cannot be used, such as {problems[-1]}")
    return replace(data, samples=kept, problems=problems)
