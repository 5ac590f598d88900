"""`boxwright eval`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from boxwright.cli import output
from boxwright.cli.options import Data, Format, Images, Json, Model
from boxwright.core.errors import BoxwrightError

if TYPE_CHECKING:
    from boxwright.evaluation.evaluate import ClassFigures, Evaluation
    from boxwright.evaluation.recall import ProposalEvaluation

log = logging.getLogger(__name__)


def evaluate(
    data: Data,
    model: Model = None,
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="JSON Lines from detect, or COCO results.")
    ] = None,
    proposals: Annotated[
        str | None,
        Option(metavar="P", help="Score these proposals' recall; with a Fast R-CNN, feed it them."),
    ] = None,
    split: Annotated[
        str | None, Option(metavar="S", help="train, val, test or all; val by default, else all.")
    ] = None,
    json_file: Json = None,
    images: Images = None,
    format: Format = None,
) -> None:
    """Score a model or a detections file by AP, or proposals by recall.

    \b
    boxwright eval my-data --model my-model --split test
    boxwright eval labels.json --detections found.jsonl --json scores.json
    boxwright eval my-data --proposals rpn --model my-faster-rcnn
    """
    from boxwright.data.dataset import Dataset
    from boxwright.evaluation import evaluate as scoring
    from boxwright.evaluation.recall import evaluate_proposals
    from boxwright.models import load, load_proposer
    from boxwright.proposals import METHODS

    if detections and (model or proposals):
        raise BoxwrightError("give --detections without --model or --proposals")
    output.refuse_to_replace(json_file, [data, detections, Path(proposals) if proposals else None])
    labelled = Dataset.open(data, images, format=format)
    result: Evaluation | ProposalEvaluation
    if proposals and (model is None or proposals in METHODS):
        result = evaluate_proposals(load_proposer(proposals, model), labelled, split=split)
        table = _recall_table(result)
    else:
        detector = None if detections else load(model, proposals=proposals)
        result = scoring.evaluate(detector, labelled, split=split, detections=detections)
        table = _ap_table(result)
    which = "all" if result.split == "all" else f"the {result.split} split:"
    log.info("Scored %s %d pictures", which, result.pictures)
    if json_file:
        with output.json_output(json_file) as file:
            print(json.dumps(result.to_dict(), indent=2), file=file)
    if json_file != output.STANDARD_OUTPUT:
        output.print_table(table)


def _recall_table(result: "ProposalEvaluation") -> list[list[object]]:
    ious = ("0.5", "0.6", "0.7", "0.8", "0.9")
    rows: list[list[object]] = [["proposals", *(f"recall {iou}" for iou in ious), "average"]]
    for count, average in result.average_recall.items():
        rows.append(
            [count, *(f"{result.recall[iou][count]:.3f}" for iou in ious), f"{average:.3f}"]
        )
    return [*rows, ["AUC", *(f"{result.auc[iou]:.3f}" for iou in ious), ""]]


def _ap_table(result: "Evaluation") -> list[list[object]]:
    return [
        ["class", "objects", "AP", "AP50", "AP75", "VOC 11-point", "VOC all-point"],
        *([name, row.objects, *_cells(row)] for name, row in result.per_class.items()),
        ["all classes", sum(row.objects for row in result.per_class.values()), *_cells(result)],
    ]


def _cells(row: "ClassFigures | Evaluation") -> list[str]:
    figures = (row.ap, row.ap50, row.ap75, row.voc_ap_11_point, row.voc_ap_all_point)
    return ["-" if figure is None else f"{figure:.3f}" for figure in figures]
