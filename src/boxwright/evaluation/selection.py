"""Which pictures a score is taken on, and what its reader has to know about them."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import StrPath
from boxwright.core.model_folder import TrainedOn
from boxwright.core.parallel import cores, ordered_map
from boxwright.data.checks import check_pictures, refuse_missing_pictures, warn_of
from boxwright.data.dataset import Dataset, as_dataset
from boxwright.data.model_labels import uncorrected
from boxwright.data.sample import Sample
from boxwright.evaluation.trained_on import Recogniser

log = logging.getLogger(__name__)

UNRECORDED = (
    "An earlier Boxwright trained this model, or one that it started from, and kept no record of "
    "the pictures. If any of them is scored here, the figures are too high."
)


class Selection(NamedTuple):
    data: Dataset
    split: str
    left_out: int = 0
    """How many of the split's pictures are not in `data` because the model trained on them."""
    caveats: tuple[str, ...] = ()


def choose_split(data: Dataset | StrPath, split: str | None) -> Selection:
    """The usable pictures of a split: by default the validation split, or else all."""
    data = as_dataset(data)
    split = split or ("val" if "val" in data.splits else "all")
    part = check_pictures(data.split(split), decode=False, keep_missing=True)
    warn_of(part.problems)
    if not part:
        raise BoxwrightError(f"{data.source}: none of the {split} pictures can be used")
    return Selection(part, split)


def for_model(chosen: Selection, record: TrainedOn, include_trained: bool) -> Selection:
    """Leave out what a model was trained on, unless told not to or nothing would be left."""
    data, caveats = chosen.data, list(chosen.caveats)
    refuse_missing_pictures(data)
    trained = ordered_map(Recogniser(record).was_trained_on, data, min(cores() - 1, 8))
    unseen = data.having(sample for sample, seen in zip(data, trained, strict=True) if not seen)
    count = len(data) - len(unseen)
    if count and (include_trained or not has_objects(unseen)):
        caveats.append(on_training_pictures(count, len(data)))
    elif count:
        caveats.append(
            f"Left out {count} of {len(data)} pictures, which the model was trained on; "
            "--include-trained scores them too."
        )
        data = unseen
    if not record.complete and chosen.split not in ("val", "test"):
        caveats.append(UNRECORDED)
    return Selection(data, chosen.split, len(chosen.data) - len(data), tuple(caveats))


def announced(chosen: Selection) -> Selection:
    """With what has to be said of its labels, and with every caveat logged."""
    chosen = chosen._replace(caveats=(*chosen.caveats, *model_labelled(chosen.data)))
    for caveat in chosen.caveats:
        log.warning("%s", caveat)
    return chosen


def has_objects(data: Iterable[Sample]) -> bool:
    return not all(sample.crowd.all() for sample in data)


def on_training_pictures(count: int, total: int) -> str:
    return (
        f"The score is on training pictures ({count} of the {total} scored), so it is higher than "
        "on new ones. For a true score, run boxwright eval on other labelled pictures."
    )


def model_labelled(data: Dataset) -> list[str]:
    """A caveat, if any of the labels that a score is measured against are a model's own."""
    if not (count := len(uncorrected(data))):
        return []
    return [
        f"{count} of the {len(data)} scored pictures are model-labelled and uncorrected. There the "
        "score shows agreement with a model's own labels, not accuracy. Correct the labels, or "
        "score pictures that people labelled."
    ]
