"""Training batches. Each depends only on the seed and its step, so a run can resume anywhere."""

import logging
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor

from boxwright.core import boxes as geometry
from boxwright.core.errors import PictureError
from boxwright.core.images import read_pixels
from boxwright.core.specs import AugmentSpec, ModelSpec
from boxwright.data.dataset import Dataset
from boxwright.engine.preprocess import resize
from boxwright.networks.parts.losses import Target
from boxwright.training import augment
from boxwright.training.augment import View
from boxwright.training.augment_ssd import paper_ssd

log = logging.getLogger(__name__)

_CACHE_BYTES = 1 << 30
_FULL_SIZE_FROM = 0.7  # of the run
_MOSAIC_UNTIL = 0.85  # the run ends on pictures like those that it will be used on


class Batch(NamedTuple):
    images: Tensor
    targets: list[Target]
    paths: list[Path]


class Batches:
    def __init__(self, data: Dataset, spec: ModelSpec, seed: int) -> None:
        self._data, self._spec, self._seed = data, spec, seed
        self.size = min(spec.training.batch_size, max(2, len(data)))
        self.per_epoch = len(data) / self.size
        self._cache: dict[int, View] = {}
        self._cached_bytes = 0

    def make(self, step: int, progress: float) -> Batch:
        rng = np.random.default_rng([self._seed, 1, step])
        spec = self._spec.training.augment
        if progress > _MOSAIC_UNTIL:
            spec = msgspec.structs.replace(spec, mosaic=0)
        indices = self._indices(step)
        views = [self._view(index, self._input_size(progress), spec, rng) for index in indices]
        images = torch.from_numpy(np.stack([view.pixels for view in views]))
        return Batch(
            images.permute(0, 3, 1, 2).float(),  # channels last in memory
            [Target(torch.tensor(v.boxes).float(), torch.tensor(v.classes)) for v in views],
            [self._data[index].path for index in indices],
        )

    def _indices(self, step: int) -> list[int]:
        """The next pictures from an endless chain of shuffled epochs."""
        epoch, start = divmod(step * self.size, len(self._data))
        orders = [
            np.random.default_rng([self._seed, 0, number]).permutation(len(self._data))
            for number in (epoch, epoch + 1)
        ]
        return [int(index) for index in np.concatenate(orders)[start : start + self.size]]

    def _input_size(self, progress: float) -> tuple[int, int]:
        start = self._spec.training.start_scale
        lack = (1 - start) * max(0, 1 - progress / _FULL_SIZE_FROM)
        height, width = (side - 32 * round(side * lack / 32) for side in self._spec.input.size)
        return height, width

    def _view(
        self, index: int, size: tuple[int, int], spec: AugmentSpec, rng: np.random.Generator
    ) -> View:
        def picture(index: int) -> View:
            view = self._read(index)
            return augment.flip(view) if spec.flip and rng.random() < 0.5 else view

        if spec.kind == "none":
            return augment.whole(picture(index), size)
        if spec.kind == "ssd":
            return paper_ssd(picture(index), size, rng)
        return augment.jitter(
            picture(index), lambda: picture(int(rng.integers(len(self._data)))), size, spec, rng
        )

    def _read(self, index: int) -> View:
        """A picture, no larger than a zoomed view needs, and kept while there is room."""
        if index in self._cache:
            return self._cache[index]
        sample = self._data[index]
        most = 2 * max(self._spec.input.size)
        try:
            pixels = read_pixels(sample.path, at_least=most)
        except PictureError as error:  # its header was sound, or it would not be here
            log.warning("%s; left out", error)
            blank = np.full((32, 32, 3), augment.FILL, np.uint8)
            return self._cache.setdefault(index, View(blank, sample.boxes[:0], sample.classes[:0]))
        pixels = resize(pixels, min(pixels.shape[0], most), min(pixels.shape[1], most))
        height, width = pixels.shape[:2]
        boxes = geometry.scale(sample.boxes, width / sample.width, height / sample.height)
        single = ~sample.crowd
        view = View(pixels, geometry.clip(boxes[single], width, height), sample.classes[single])
        if self._cached_bytes + pixels.nbytes <= _CACHE_BYTES:
            self._cache[index] = view
            self._cached_bytes += pixels.nbytes
        return view
