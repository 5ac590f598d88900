"""Which pictures a run trains on and which it validates on."""

import logging
from collections import Counter

import numpy as np

from boxwright.core.classes import joined_classes
from boxwright.core.errors import BoxwrightError, some
from boxwright.data.checks import twins, usable_pictures, warn_of, without_leaks
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Sample

log = logging.getLogger(__name__)

_HELD_OUT = 0.15
_MOST_HELD_OUT = 300


def partition(data: Dataset, val: Dataset | None, seed: int) -> tuple[Dataset, Dataset]:
    """Training and validation pictures with the same classes. A test split is in neither."""
    data = without_leaks(data)
    training = usable_pictures(_training_part(data))
    if val is not None:
        val = usable_pictures(val.split("val") if "val" in val.splits else val)
        held = set(val)
        leaked = {s for g in twins([*training, *val]) if held & set(g) for s in g}
        if (clean := [s for s in training if s not in leaked]) and len(clean) < len(training):
            log.warning(
                "%d pictures are also validated on; not trained on", len(training) - len(clean)
            )
            training = training.having(clean)
        elif not clean:
            log.warning("Validating on the training pictures, which flatters the figures")
    elif "val" in data.splits and {"val"} < {sample.split for sample in data} - {"test"}:
        val = usable_pictures(data.split("val"))
    warn_of([*training.problems, *(val.problems if val else ())])

    if not any(map(_has_objects, training)):
        raise BoxwrightError(f"{data.source}: the training pictures hold no objects to learn from")
    if val is None:
        training, val = _hold_out(training, seed)
    elif not any(map(_has_objects, val)):
        raise BoxwrightError(f"{val.source}: the validation pictures hold no objects")

    classes = joined_classes(training.classes, val.classes)
    training, val = training.with_classes(classes), val.with_classes(classes)
    seen = {training.classes[label] for sample in training for label in sample.classes}
    checked = {val.classes[label] for sample in val for label in sample.classes}
    if not seen & checked:
        raise BoxwrightError(
            f"the training objects ({some(sorted(seen))}) and the validation objects "
            f"({some(sorted(checked))}) share no class"
        )
    if unseen := [name for name in classes if name not in seen]:
        log.warning("No training picture shows these classes: %s", some(unseen, 20))
    return training, val


def _training_part(data: Dataset) -> Dataset:
    """The train split; else what is in no split; else a lone validation split."""
    for split in ("train", None, "val"):
        if part := data.having(sample for sample in data if sample.split == split):
            if split == "train" and (unlisted := sum(sample.split is None for sample in data)):
                log.warning("%d pictures are in no split, and are not used", unlisted)
            return part
    raise BoxwrightError(f"{data.source}: holds only a test split, which is never trained on")


def _has_objects(sample: Sample) -> bool:
    return not sample.crowd.all()


def _hold_out(data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Draw validation pictures at random, but none that is repeated or a class's last."""
    wanted = min(max(1, round(_HELD_OUT * len(data))), _MOST_HELD_OUT)
    left = Counter(label for sample in data for label in set(sample.classes.tolist()))
    held: set[Sample] = set()
    repeated = {sample for group in twins(data.samples) for sample in group}
    for index in np.random.default_rng(seed).permutation(len(data)):
        labels = set(data[index].classes.tolist())
        # The first has to have objects, or there might be nothing to score.
        spare = data[index] not in repeated and all(left[label] > 1 for label in labels)
        if spare and (held or _has_objects(data[index])):
            held.add(data[index])
            left.subtract(labels)
            if len(held) == wanted:
                break
    if not held:
        log.warning("Too few pictures to hold any out: validating on the training pictures")
        return data, data
    log.warning(
        "No validation split: holding out %d of %d pictures (seed %d)", len(held), len(data), seed
    )
    return data.having(s for s in data if s not in held), data.having(s for s in data if s in held)
