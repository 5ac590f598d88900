"""Training batches. Each depends only on the seed and its step, so a run can resume anywhere."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor

from boxwright.core import boxes as geometry
from boxwright.core.errors import PictureError
from boxwright.core.images import read_reduced, size_of
from boxwright.core.specs import AugmentSpec, DeepBoxSpec, ModelSpec, TakesProposals
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Sample
from boxwright.engine.preprocess import input_size, resize
from boxwright.networks.parts.losses import Target
from boxwright.proposals import Proposer
from boxwright.training import augment
from boxwright.training.augment import View
from boxwright.training.augment_ssd import paper_ssd

log = logging.getLogger(__name__)

_PROPOSAL = -1  # proposals ride through augmentation as boxes of this class
_BLANK = np.full((32, 32, 3), augment.FILL, np.uint8)
_FULL_SIZE_FROM = 0.7  # of the run
_MOSAIC_UNTIL = 0.85  # the run ends on pictures like those that it will be used on


class Batch(NamedTuple):
    images: Tensor
    """B×3×H×W uint8, which is a quarter as much to send to a GPU."""
    targets: list[Target]
    paths: list[Path]


class Batches:
    def __init__(
        self,
        data: Dataset,
        spec: ModelSpec,
        seed: int,
        proposer: Proposer | None = None,
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        self._data, self._spec, self._seed = data, spec, seed
        self._proposer = proposer
        self.size = min(spec.training.batch_size, max(2, len(data)))
        self.size += -self.size % processes
        self._slots = range(rank, self.size, processes)
        """This process's places in each batch."""
        self.per_epoch = len(data) / self.size
        self._cache: dict[Sample, View] = {}
        self._cached_bytes = 0

    def make(self, step: int, progress: float) -> Batch:
        spec = self._spec.training.augment
        if progress > _MOSAIC_UNTIL:
            spec = msgspec.structs.replace(spec, mosaic=0)
        indices = self._indices(step)[self._slots.start :: self._slots.step]
        views = [
            self._view(index, progress, spec, np.random.default_rng([self._seed, 1, step, slot]))
            for index, slot in zip(indices, self._slots, strict=True)
        ]
        height, width = np.max([view.pixels.shape[:2] for view in views], axis=0).tolist()
        pixels = np.stack([augment.window(view, 0, 0, width, height).pixels for view in views])
        return Batch(
            torch.from_numpy(pixels).permute(0, 3, 1, 2),  # channels last in memory
            [_target(view, self._proposing(progress)) for view in views],
            [self._data[index].path for index in indices],
        )

    def _indices(self, step: int) -> list[int]:
        """The next pictures from an endless chain of shuffled epochs."""
        epoch, start = divmod(step * self.size, len(self._data))
        orders = [
            np.random.default_rng([self._seed, 0, number]).permutation(len(self._data))
            for number in range(epoch, epoch + 1 + (start + self.size) // len(self._data))
        ]
        return [int(index) for index in np.concatenate(orders)[start : start + self.size]]

    def _input_size(self, view: View, progress: float) -> tuple[int, int]:
        start = self._spec.training.start_scale
        lack = (1 - start) * max(0, 1 - progress / _FULL_SIZE_FROM)
        full = input_size(self._spec.input, *view.pixels.shape[:2])
        height, width = (side - 32 * int(side * lack / 32 + 0.49) for side in full)
        return height, width

    def _view(
        self, index: int, progress: float, spec: AugmentSpec, rng: np.random.Generator
    ) -> View:
        def picture(index: int) -> View:
            view = self._read(index)
            if self._proposing(progress):
                view = self._with_proposals(view, index)
            return augment.flip(view) if spec.flip and rng.random() < 0.5 else view

        view = picture(index)
        size = self._input_size(view, progress)
        if spec.kind == "none":
            return augment.whole(view, size)
        if spec.kind == "ssd":
            return paper_ssd(view, size, rng)
        return augment.jitter(
            view,
            lambda: picture(int(rng.integers(len(self._data)))),
            size,
            self._canvas(size),
            spec,
            rng,
        )

    def _canvas(self, size: tuple[int, int]) -> tuple[int, int]:
        side = self._spec.training.window
        if side is None or side**2 >= size[0] * size[1]:
            return size
        height, width = (32 * round(n * side / math.sqrt(size[0] * size[1]) / 32) for n in size)
        return max(32, height), max(32, width)

    def _read(self, index: int) -> View:
        """A picture, no larger than a zoomed view needs, and kept while there is room."""
        sample = self._data[index]
        if sample in self._cache:
            return self._cache[sample]
        most = 2 * self._spec.input.size[0]
        try:
            pixels, _ = read_reduced(sample.file, most)
        except PictureError as error:  # its header was sound, or it would not be here
            log.warning("%s; left out", error)
            return self._cache.setdefault(
                sample, View(_BLANK, sample.boxes[:0], sample.classes[:0])
            )
        shrink = min(1, most / min(pixels.shape[:2]))
        height, width = (round(side * shrink) for side in pixels.shape[:2])
        pixels = resize(pixels, height, width)
        boxes = geometry.scale(sample.boxes, width / sample.width, height / sample.height)
        boxes = geometry.clip(boxes, width, height)
        view = View(pixels, boxes[~sample.crowd], sample.classes[~sample.crowd])
        if self._cached_bytes + pixels.nbytes <= self._spec.training.cache_megabytes << 20:
            self._cache[sample] = view
            self._cached_bytes += pixels.nbytes
        return view

    def _proposing(self, progress: float) -> bool:
        first = self._spec.stage_one if isinstance(self._spec, DeepBoxSpec) else 0
        return self._proposer is not None and progress >= first

    def _with_proposals(self, view: View, index: int) -> View:
        assert self._proposer is not None and isinstance(self._spec, TakesProposals)
        if view.pixels is _BLANK:
            return view
        found = self._proposer(self._data[index].file, top=self._spec.proposals)
        width, height = size_of(view.pixels)
        boxes = geometry.scale(found.boxes, width / found.width, height / found.height)
        classes = np.append(view.classes, np.full(len(boxes), _PROPOSAL))
        return View(view.pixels, np.concatenate([view.boxes, boxes]), classes)


def _target(view: View, proposing: bool) -> Target:
    boxes, classes = torch.tensor(view.boxes).float(), torch.tensor(view.classes)
    # A box that has shrunk to nothing has no code.
    usable = (boxes[:, 2:] > boxes[:, :2]).all(dim=1)
    objects, proposals = usable & (classes != _PROPOSAL), usable & (classes == _PROPOSAL)
    height, width = view.pixels.shape[:2]
    given = boxes[proposals] if proposing else None
    return Target(boxes[objects], classes[objects], (height, width), given)
