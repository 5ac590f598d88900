"""The error report: one page that shows how good a model is, and where it goes wrong."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from boxwright.core.boxes import Ints
from boxwright.core.outputs import REPORT
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Sample
from boxwright.evaluation import errors
from boxwright.evaluation.figures import Evaluation
from boxwright.evaluation.predictions import Prediction
from boxwright.evaluation.report.page import thumbnail, write_page
from boxwright.evaluation.voc_metrics import rank

_WORST = 12
_MOST_CLASSES = 30  # in the curves and the matrix; the table has all
_MOST_BOXES = 300  # drawn on one picture


def write_report(
    path: Path,
    data: Dataset,
    predictions: Sequence[Prediction],
    result: Evaluation,
    history: Sequence[Mapping[str, Any]] = (),
) -> None:
    """`history` has a training run's lines of `metrics.jsonl`."""
    ranking = rank(data, predictions)
    threshold = result.best_threshold or 0.5
    shown = [
        errors.judge(sample, errors.confident(found, threshold))
        for sample, found in zip(data, predictions, strict=True)
    ]
    matrix = errors.confusion(data, shown)
    involved = (matrix.sum(axis=0) + matrix.sum(axis=1))[:-1]
    common = sorted(n for n in np.argsort(-involved)[:_MOST_CLASSES].tolist() if involved[n])
    right = np.trace(matrix[:-1, :-1])
    faults = [int((v.kinds >= 0).sum() + v.missed.sum()) for v in shown]
    worst = [n for n in np.argsort(faults, kind="stable")[::-1][:_WORST] if faults[n]]
    write_page(
        path,
        REPORT,
        "report.html",
        name=data.source.absolute().name,
        result=result,
        threshold=threshold,
        precision=right / max(1, matrix[:, :-1].sum()),
        recall=right / max(1, matrix[:-1].sum()),
        costs=errors.error_costs(data, predictions, shown),
        curves={data.classes[n]: ranking.curve(n) for n in common if ranking.objects[n]},
        matrix=_matrix(matrix, common, data.classes),
        left_out=int((involved > 0).sum()) - len(common),
        pictures=[_picture(data[n], shown[n], data.classes, faults[n]) for n in worst],
        history=history,
    )


def _matrix(counts: Ints, chosen: list[int], classes: Sequence[str]) -> list[tuple[str, list[int]]]:
    names = [*(classes[label] for label in chosen), "(nothing)"]
    return list(zip(names, counts[np.ix_([*chosen, -1], [*chosen, -1])].tolist(), strict=True))


def _picture(
    sample: Sample, verdict: errors.Verdicts, classes: Sequence[str], faults: int
) -> dict[str, Any]:
    objects = zip(sample.boxes.tolist(), sample.classes, verdict.missed, strict=True)
    boxes = [
        (box, "missed", f"missed {classes[label]}") if missed else (box, "truth", classes[label])
        for box, label, missed in objects
    ][:_MOST_BOXES]
    found = zip(verdict.found.boxes.tolist(), *verdict.found[1:], verdict.kinds, strict=True)
    for box, confidence, label, kind in list(found)[:_MOST_BOXES]:
        why = f": {errors.KINDS[kind]}" if kind >= 0 else ""
        boxes.append((box, "wrong" if why else "right", f"{classes[label]} {confidence:.2f}{why}"))
    note = f"{faults} error{'s' * (faults > 1)}"
    return {"sample": sample, "url": thumbnail(sample), "boxes": boxes, "note": note}
