"""Large pictures cut into tiles on disk, so that each is decoded once in a whole run."""

import logging
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from boxwright.core import boxes as geometry
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.images import read_pixels
from boxwright.core.parallel import cores, ordered_map
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Sample
from boxwright.detection.tiling import windows
from boxwright.evaluation.selection import has_objects
from boxwright.training.partition import Partition

log = logging.getLogger(__name__)

_OVERLAP = 0.2
_LEAST_VISIBLE = 0.25  # of a cut object's area, for it to stay labelled


def in_tiles(parts: Partition, side: int | None, folder: Path) -> Partition:
    """The pictures as the network sees them."""
    if not side:
        return parts
    training = cut_into_tiles(parts.training, side, folder / "train")
    val = cut_into_tiles(parts.val, side, folder / "val")
    if not (has_objects(training) and has_objects(val)):
        raise BoxwrightError(f"no object fits a tile of {side} pixels; raise --tile")
    return replace(parts, training=training, val=val)


def cut_into_tiles(data: Dataset, side: int, folder: Path) -> Dataset:
    """Of a picture's tiles without objects, no more are kept than it has with, and at least 2."""
    folder.mkdir(parents=True, exist_ok=True)

    def cut(number: int) -> list[Sample]:
        sample = data[number]
        frames = windows(sample.width, sample.height, side, _OVERLAP)
        if len(frames) == 1:
            return [sample]
        try:
            pixels = read_pixels(sample.file)
        except PictureError as error:
            log.warning("%s; left out", error)
            return []
        tiles = [
            _tile(sample, frame, str(folder / f"{number}-{index}.jpg"))
            for index, frame in enumerate(frames)
        ]
        empty = [index for index, tile in enumerate(tiles) if len(tile.boxes) == 0]
        spare = np.random.default_rng(number).permutation(empty)[max(2, len(tiles) - len(empty)) :]
        kept = sorted(set(range(len(tiles))) - set(spare.tolist()))
        for index in kept:
            x1, y1, x2, y2 = frames[index]
            Image.fromarray(pixels[y1:y2, x1:x2]).save(tiles[index].path, quality=95, subsampling=0)
        return [tiles[index] for index in kept]

    parts = ordered_map(cut, range(len(data)), min(cores(), 4))
    return data.having(tile for part in parts for tile in part)


def _tile(sample: Sample, frame: tuple[int, int, int, int], file: str) -> Sample:
    x1, y1, x2, y2 = frame
    boxes = geometry.clip(sample.boxes - [x1, y1, x1, y1], x2 - x1, y2 - y1)
    areas = geometry.area(boxes)
    tile = msgspec.structs.replace(
        sample, file=file, width=x2 - x1, height=y2 - y1, boxes=boxes, areas=areas
    )
    return tile.keeping(areas > _LEAST_VISIBLE * geometry.area(sample.boxes))
