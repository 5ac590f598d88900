"""How well proposals cover the labelled objects, whatever their class."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from boxwright.core.boxes import Floats, iou
from boxwright.core.errors import BoxwrightError
from boxwright.core.files import StrPath
from boxwright.data.dataset import Dataset
from boxwright.evaluation.selection import announced, choose_split, for_model
from boxwright.evaluation.trained_on import record_of
from boxwright.proposals import Proposer

COUNTS = (1, 2, 5, 10, 20, 50, 100, 200, 300, 400, 500, 1000, 2000)
IOUS = tuple(round(0.5 + 0.05 * step, 2) for step in range(10))
_AUC_COUNTS = tuple(count for count in COUNTS if count not in (300, 400))  # DeepBox's


@dataclass(frozen=True)
class ProposalEvaluation:
    """Keys are text, as in the JSON: `recall["0.7"]["1000"]` is at IoU 0.7 with 1000 boxes."""

    recall: dict[str, dict[str, float]]
    average_recall: dict[str, float]
    """By count: the mean over IoU 0.5 to 0.95."""
    auc: dict[str, float]
    """By IoU: the area under recall against the log of the count, from 1 to 2000."""
    objects: int
    split: str
    pictures: int
    left_out: int = 0
    """How many pictures were not scored because the proposer was trained on them."""
    caveats: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate_proposals(
    proposer: Proposer,
    data: Dataset | StrPath,
    *,
    split: str | None = None,
    include_trained: bool = False,
) -> ProposalEvaluation:
    """Recall pooled over all objects but difficult and crowd ones. A box may cover several."""
    chosen = for_model(choose_split(data, split), record_of(proposer.info), include_trained)
    part, split, left_out, caveats = announced(chosen)
    result = score_overlaps(list(best_overlaps(proposer, part)), part, split)
    return replace(result, left_out=left_out, caveats=caveats)


def best_overlaps(proposer: Proposer, data: Dataset) -> Iterator[Floats]:
    """For each picture, each object's best IoU within each count of proposals."""
    stream = proposer.stream((sample.file for sample in data), top=COUNTS[-1])
    for sample, found in zip(data, stream, strict=True):
        overlap = iou(sample.boxes[~(sample.difficult | sample.crowd)], found.boxes)
        so_far = np.maximum.accumulate(np.pad(overlap, ((0, 0), (1, 0))), axis=1)
        yield so_far[:, np.minimum(COUNTS, len(found))]


def score_overlaps(best: list[Floats], part: Dataset, split: str) -> ProposalEvaluation:
    covered = np.concatenate(best)
    if len(covered) == 0:
        raise BoxwrightError(
            f"{part.source}: the {split} pictures hold no objects to score against"
        )

    table = (covered >= np.array(IOUS)[:, None, None]).mean(axis=1)  # IoU × count
    axis = np.log(_AUC_COUNTS) / np.log(COUNTS[-1])
    areas = np.trapezoid(table[:, np.isin(COUNTS, _AUC_COUNTS)], axis, axis=1)
    return ProposalEvaluation(
        recall=_keyed(IOUS, [_keyed(COUNTS, row) for row in table.tolist()]),
        average_recall=_keyed(COUNTS, table.mean(axis=0).tolist()),
        auc=_keyed(IOUS, np.asarray(areas).tolist()),
        objects=len(covered),
        split=split,
        pictures=len(part),
    )


def _keyed(keys: tuple[float, ...], values: list[Any]) -> dict[str, Any]:
    return dict(zip(map(str, keys), values, strict=True))
