"""Which pictures a run trains on and which it validates on."""

import hashlib
import logging
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from boxwright.core.classes import joined_classes
from boxwright.core.errors import BoxwrightError, some
from boxwright.core.images import Packed, file_bytes
from boxwright.core.model_folder import TrainedOn
from boxwright.core.parallel import cores, ordered_map
from boxwright.data.checks import twins, usable_pictures, warn_of, without_leaks
from boxwright.data.dataset import Dataset
from boxwright.data.model_labels import uncorrected
from boxwright.data.sample import Sample
from boxwright.evaluation import selection
from boxwright.evaluation.selection import has_objects
from boxwright.evaluation.trained_on import (
    MOST_THUMBNAILS,
    Identity,
    Recogniser,
    extended,
    identify,
)
from boxwright.training.hold_out import MOST_HELD_OUT, hold_out, seeded_hold_out

log = logging.getLogger(__name__)

_MOST_TO_JOIN = 6000  # new pictures; with more, the hold-out is too small a share to matter
_REPEATS = 3  # a held-out picture that joins late is drawn this many times as often
# What set-up costs is estimated, not timed, so that a resumed run finds the same pictures.
_SET_UP_SHARE = 0.1  # of a run's time, for checking its pictures and cutting their tiles
_CHECK_SECONDS = 5e-4  # for a picture
_TILING_SECONDS = 2e-8  # for a pixel
_DECODED_BYTES = 100 << 20  # for each minute of a run
_FEWEST_PICTURES = 50


class Terms(NamedTuple):
    """What decides the partition, besides the data."""

    seed: int = 0
    minutes: float | None = None
    tile: int | None = None
    inherited: TrainedOn | None = TrainedOn()
    """What the starting model trained on. None for a run that Boxwright 0.1 began."""


@dataclass(frozen=True)
class Partition:
    training: Dataset
    val: Dataset
    trained_on: TrainedOn
    """The training pictures, and those of the starting model."""
    joining: list[Identity] = field(default_factory=list)
    """The validation pictures, if they are a hold-out that is to be trained on in the end."""
    flattered: int = 0
    """How many of the validation pictures are in `trained_on`."""
    unused: int = 0
    """How many training pictures were left out for lack of time."""

    def with_hold_out(self) -> Dataset:
        return self.training.having([*self.training, *list(self.val) * _REPEATS])

    def caveats(self) -> dict[str, str]:
        """Why the validation figures may be too high: in a few words, and in full."""
        found = {}
        if self.flattered:
            total = len(self.val)
            found["on training pictures"] = selection.on_training_pictures(self.flattered, total)
        elif not self.trained_on.complete and self.val.splits != ("val",):
            found["on pictures that may have been trained on"] = selection.UNRECORDED
        for caveat in selection.model_labelled(self.val):
            found["against model-labelled pictures"] = caveat
        return found

    @cached_property
    def fingerprint(self) -> str:
        """Of the names and the labels, to tell whether two runs have the same data."""
        digest = hashlib.sha256(repr((self.training.classes, len(self.val))).encode())
        for sample in (*self.training, *self.val):
            digest.update(ascii(sample.path.name).encode())
            digest.update(sample.boxes.tobytes() + sample.classes.tobytes())
        return digest.hexdigest()


def partition(data: Dataset, val: Dataset | None, terms: Terms = Terms()) -> Partition:  # noqa: B008
    """Training and validation pictures with the same classes. A test split is in neither."""
    pictures = _Pictures(terms)
    affordable = _within_budget(data, _training_split(data), terms)
    training, val = _given_parts(without_leaks(affordable), val, pictures)
    warn_of([*training.problems, *(val.problems if val else ())])
    if not has_objects(training):
        raise BoxwrightError(f"{data.source}: the training pictures hold no objects to learn from")
    if val is not None and not has_objects(val):
        raise BoxwrightError(f"{val.source}: the validation pictures hold no objects")
    if made := len(uncorrected(training)):
        log.warning(
            "%d of %d pictures are model-labelled and uncorrected, so the new model will learn "
            "the old one's mistakes",
            *(made, len(training)),
        )

    parts = pictures.split(training) if val is None else pictures.beside(training, val)
    return replace(_with_shared_classes(parts), unused=len(data) - len(affordable))


class _Pictures:
    """Checks pictures, and remembers what it saw of their content."""

    def __init__(self, terms: Terms) -> None:
        self.terms, self._identities = terms, dict[str | Packed, Identity]()
        self._inherited = terms.inherited or TrainedOn(complete=False)

    def usable(self, data: Dataset) -> Dataset:
        """They are decoded if that is quick, which finds damage and gives their thumbnails."""
        most = _DECODED_BYTES * (self.terms.minutes or math.inf)
        decode = len(data) <= MOST_THUMBNAILS and sum(file_bytes(s.file) for s in data) <= most
        workers = min(cores(), 8) if decode and cores() > 1 else 0
        found = list(ordered_map(lambda sample: identify(sample, decode), data, workers))
        self._identities.update(zip((sample.file for sample in data), found, strict=True))
        damaged = decode and any(seen.digest and not seen.thumbnail for seen in found)
        return usable_pictures(data, None if self.terms.inherited is None else damaged)

    def beside(self, training: Dataset, val: Dataset) -> Partition:
        """With the user's own validation pictures, less any that were trained on."""
        record = self._record(training)
        unseen = self._unseen(val, record)
        count = len(val) - len(unseen)
        if count and has_objects(unseen) and self.terms.inherited is not None:
            log.warning("%d validation pictures are also trained on; they are not scored", count)
            return Partition(training, val.having(unseen), record)
        return Partition(training, val, record, flattered=count)

    def split(self, data: Dataset) -> Partition:
        """With a hold-out, or where none can be had, with some of the training pictures."""
        if self.terms.inherited is None:
            held = seeded_hold_out(data, self.terms.seed)
            training = data.having(sample for sample in data if sample not in held)
            return self.beside(training, data.having(s for s in data if s in held or not held))
        new = self._unseen(data, self._inherited)
        held = hold_out(data, new, lambda sample: self._identities[sample.file].digest)
        others = self._record(data.having(sample for sample in data if sample not in held))
        # A copy in another format has another digest, so it may be among the training pictures.
        held = set(self._unseen(data.having(held), others))
        if not has_objects(held):
            log.warning("There are too few new pictures to hold any out")
            some_of = sorted(data, key=lambda sample: not has_objects([sample]))[:MOST_HELD_OUT]
            return self.beside(data, data.having(some_of))
        log.warning("No validation split: holding out %d of %d pictures", len(held), len(data))
        training = data.having(sample for sample in data if sample not in held)
        val = data.having(sample for sample in data if sample in held)
        joining = [self._identities[s.file] for s in val] if len(new) <= _MOST_TO_JOIN else []
        return Partition(training, val, self._record(training), joining)

    def _record(self, training: Dataset) -> TrainedOn:
        return extended(self._inherited, (self._identities[sample.file] for sample in training))

    def _unseen(self, data: Dataset, record: TrainedOn) -> list[Sample]:
        knows = Recogniser(record).knows
        return [sample for sample in data if not knows(self._identities[sample.file])]


def _given_parts(
    data: Dataset, val: Dataset | None, pictures: _Pictures
) -> tuple[Dataset, Dataset | None]:
    """The usable training pictures, and the user's validation pictures if there are any."""
    split = _training_split(data)
    if split == "train" and (unlisted := sum(sample.split is None for sample in data)):
        log.warning("%d pictures are in no split, and are not used", unlisted)
    training = pictures.usable(data.having(sample for sample in data if sample.split == split))
    if val is not None:
        val = val.split("val") if "val" in val.splits else val
        training = _without_copies(training, val)
    elif split != "val" and "val" in data.splits:
        val = data.split("val")
    else:
        return training, None
    return training, pictures.usable(val.having(_affordable(list(val), pictures.terms, 0.25)))


def _training_split(data: Dataset) -> str | None:
    """The train split; else what is in no split; else a lone validation split."""
    present = {sample.split for sample in data}
    for split in ("train", None, "val"):
        if split in present:
            return split
    raise BoxwrightError(f"{data.source}: holds only a test split, which is never trained on")


def _without_copies(training: Dataset, val: Dataset) -> Dataset:
    """Unless that leaves nothing, as when the same data is given for both."""
    held = set(val)
    leaked = {s for group in twins([*training, *val]) if held & set(group) for s in group}
    clean = [sample for sample in training if sample not in leaked]
    if 0 < len(clean) < len(training):
        log.warning("%d pictures are also validated on; not trained on", len(training) - len(clean))
        return training.having(clean)
    return training


def _within_budget(data: Dataset, split: str | None, terms: Terms) -> Dataset:
    """With no more pictures in `split` than a short run has the time to prepare."""
    offered = [sample for sample in data if sample.split == split]
    taken = set(_affordable(offered, terms, 1))
    if len(taken) < len(offered):
        log.warning(
            "There is time for only %d of the %d training pictures; raise --minutes to use more",
            *(len(taken), len(offered)),
        )
    return data.having(sample for sample in data if sample.split != split or sample in taken)


def _affordable(samples: list[Sample], terms: Terms, share: float) -> list[Sample]:
    """A random part, with every class, whose set-up takes `share` of the time there is for that."""
    if terms.minutes is None or terms.inherited is None:
        return samples
    tiled = np.array([s.width * s.height if terms.tile else 0 for s in samples])
    order = np.random.default_rng(terms.seed).permutation(len(samples))
    seconds = np.cumsum(_CHECK_SECONDS + _TILING_SECONDS * tiled[order])
    count = np.searchsorted(seconds, 60 * terms.minutes * _SET_UP_SHARE * share, side="right")
    chosen = set(order[: max(int(count), int(_FEWEST_PICTURES * share))].tolist())
    first_of_class: dict[int, int] = {}
    for index in order.tolist():
        for label in samples[index].classes.tolist():
            first_of_class.setdefault(label, index)
    chosen.update(first_of_class.values())
    return [samples[index] for index in sorted(chosen)]


def _with_shared_classes(parts: Partition) -> Partition:
    classes = joined_classes(parts.training.classes, parts.val.classes)
    training, val = parts.training.with_classes(classes), parts.val.with_classes(classes)
    seen = {classes[label] for sample in training for label in sample.classes.tolist()}
    checked = {classes[label] for sample in val for label in sample.classes.tolist()}
    if not seen & checked:
        raise BoxwrightError(
            f"the training objects ({some(sorted(seen))}) and the validation objects "
            f"({some(sorted(checked))}) share no class"
        )
    if unseen := [name for name in classes if name not in seen]:
        log.warning("No training picture shows these classes: %s", some(unseen, 20))
    return replace(parts, training=training, val=val)
