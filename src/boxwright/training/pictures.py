"""Decoded training pictures, kept in memory while there is room."""

import logging
import math

import numpy as np

from boxwright.core import boxes as geometry
from boxwright.core.errors import PictureError
from boxwright.core.images import read_reduced
from boxwright.core.specs import ModelSpec
from boxwright.data.sample import Sample
from boxwright.engine.preprocess import input_size, resize
from boxwright.training.augment import FILL, View

log = logging.getLogger(__name__)

BLANK = np.full((32, 32, 3), FILL, np.uint8)
"""Stands in for a picture that turns out to be damaged."""


class Pictures:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._room = spec, spec.training.cache_megabytes << 20
        self._kept: dict[Sample, View] = {}

    def read(self, sample: Sample) -> View:
        """A picture and its objects, no larger than the closest zoom needs."""
        if sample in self._kept:
            return self._kept[sample]
        shrink = self._shrink(sample)
        height, width = (math.ceil(side * shrink) for side in (sample.height, sample.width))
        try:
            pixels, _ = read_reduced(sample.file, min(height, width))
        except PictureError as error:  # its header was sound, or it would not be here
            log.warning("%s; left out", error)
            return self._kept.setdefault(sample, View(BLANK, sample.boxes[:0], sample.classes[:0]))
        boxes = geometry.scale(sample.boxes, width / sample.width, height / sample.height)
        boxes = geometry.clip(boxes, width, height)[~sample.crowd]
        view = View(resize(pixels, height, width), boxes, sample.classes[~sample.crowd])
        if view.pixels.nbytes <= self._room:
            self._kept[sample] = view
            self._room -= view.pixels.nbytes
        return view

    def _shrink(self, sample: Sample) -> float:
        if self._spec.input.resize != "smooth":  # the model's own resize reads the whole picture
            return 1
        augment = self._spec.training.augment
        zoom = 2 if augment.kind == "ssd" else augment.zoom
        height, width = input_size(self._spec.input, sample.height, sample.width)
        return min(1, zoom * max(height / sample.height, width / sample.width))
