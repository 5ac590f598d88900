"""Training batches. Each depends only on the seed and its step, so a run can resume anywhere."""

import copy
import math
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor

from boxwright.core import boxes as geometry
from boxwright.core.images import size_of
from boxwright.core.specs import AugmentSpec, DeepBoxSpec, ModelSpec, TakesProposals
from boxwright.data.dataset import Dataset
from boxwright.engine.preprocess import input_size
from boxwright.networks.parts.losses import Target
from boxwright.proposals import Proposer
from boxwright.training import augment
from boxwright.training.augment import View
from boxwright.training.augment_ssd import paper_ssd
from boxwright.training.pictures import BLANK, Pictures

_PROPOSAL = -1  # proposals ride through augmentation as boxes of this class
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
        self._pictures = Pictures(spec)

    def having(self, data: Dataset) -> "Batches":
        """Batches like these from other samples. None is decoded a second time."""
        other = copy.copy(self)
        other._data, other.per_epoch = data, len(data) / self.size
        return other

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

    def _sizes(self, view: View, progress: float) -> tuple[tuple[int, int], tuple[int, int]]:
        """The height and width that a picture is scaled to, and those of the part that is seen."""
        training = self._spec.training
        height, width = input_size(self._spec.input, *view.pixels.shape[:2])
        rows, columns = height, width
        if training.window and (share := training.window / math.sqrt(height * width)) < 1:
            rows, columns = (32 * max(1, round(side * share / 32)) for side in (height, width))
        lack = (1 - training.start_scale) * max(0, 1 - progress / _FULL_SIZE_FROM)
        fewer = [side - 32 * int(side * lack / 32 + 0.49) for side in (rows, columns)]
        return (height * fewer[0] // rows, width * fewer[1] // columns), (fewer[0], fewer[1])

    def _view(
        self, index: int, progress: float, spec: AugmentSpec, rng: np.random.Generator
    ) -> View:
        def picture(index: int) -> View:
            view = self._pictures.read(self._data[index])
            if self._proposing(progress):
                view = self._with_proposals(view, index)
            return augment.flip(view) if spec.flip and rng.random() < 0.5 else view

        view = picture(index)
        size, canvas = self._sizes(view, progress)
        rule = self._spec.input.resize
        if spec.kind == "none":
            return augment.whole(view, size, rule)
        if spec.kind == "ssd":
            return paper_ssd(view, size, rng, rule)
        return augment.jitter(
            view, lambda: picture(int(rng.integers(len(self._data)))), size, canvas, spec, rng, rule
        )

    def _proposing(self, progress: float) -> bool:
        first = self._spec.stage_one if isinstance(self._spec, DeepBoxSpec) else 0
        return self._proposer is not None and progress >= first

    def _with_proposals(self, view: View, index: int) -> View:
        assert self._proposer is not None and isinstance(self._spec, TakesProposals)
        if view.pixels is BLANK:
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
