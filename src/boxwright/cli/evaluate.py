"""`boxwright eval`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from boxwright.cli import output
from boxwright.cli.options import (
    Alpha,
    Beta,
    Classes,
    Data,
    Device,
    Format,
    Images,
    Json,
    Model,
    Rename,
    Settings,
    Tile,
    edge_boxes_settings,
    open_data,
)
from boxwright.core.errors import BoxwrightError
from boxwright.core.outputs import REPORT, SCORES

if TYPE_CHECKING:
    from boxwright.evaluation.figures import ClassFigures, Evaluation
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
    include_trained: Annotated[
        bool, Option("--include-trained", help="Also score pictures that the model trained on.")
    ] = False,
    json_file: Json = None,
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Write a page that shows where the errors lie."),
    ] = None,
    tile: Tile = None,
    alpha: Alpha = None,
    beta: Beta = None,
    settings: Settings = None,
    images: Images = None,
    format: Format = None,
    rename: Rename = None,
    classes: Classes = None,
    device: Device = "auto",
) -> None:
    """Score a model or a detections file by AP, or proposals by recall.

    \b
    boxwright eval my-data --model my-model --split test --report report.html
    boxwright eval labels.json --detections found.jsonl --json scores.json
    boxwright eval my-data --proposals fast-deepbox
    """
    from boxwright.core.model_folder import read_info
    from boxwright.core.specs import DeepBoxSpec, FastRcnnSpec
    from boxwright.evaluation import evaluate as scoring
    from boxwright.evaluation.recall import evaluate_proposals
    from boxwright.models import find_model, load, load_proposer
    from boxwright.proposals import METHODS

    if detections and (model or proposals):
        raise BoxwrightError("give --detections without --model or --proposals")
    output.check_json(json_file, SCORES)
    output.check_page(report, "--report", REPORT)
    labelled = open_data(data, images, format, rename, classes)
    result: Evaluation | ProposalEvaluation
    search = edge_boxes_settings(alpha, beta, settings)
    if search and not proposals:
        raise BoxwrightError("Edge Boxes' settings go with --proposals")
    spec = read_info(find_model(model)).spec if model else None
    by_recall = isinstance(spec, DeepBoxSpec) or (proposals and not isinstance(spec, FastRcnnSpec))
    if (by_recall or detections) and device not in ("auto", "cpu"):
        raise BoxwrightError("--device is for running a detector; leave it out")
    if by_recall and (report or tile is not None):
        raise BoxwrightError("--report and --tile are for detections, not for proposals")
    if isinstance(spec, DeepBoxSpec) and model:
        inner = None if proposals in ("deepbox", "fast-deepbox") else proposals
        proposer = load_proposer(find_model(model), proposals=inner, **search)
        result = evaluate_proposals(
            proposer, labelled, split=split, include_trained=include_trained
        )
        table = _recall_table(result)
    elif proposals and not isinstance(spec, FastRcnnSpec):
        if model and proposals not in METHODS:
            raise BoxwrightError(f"{model}: takes no proposals; leave out --model to score them")
        result = evaluate_proposals(
            load_proposer(proposals, model, **search),
            labelled,
            split=split,
            include_trained=include_trained,
        )
        table = _recall_table(result)
    else:
        given = load_proposer(proposals, **search) if proposals else None
        detector = None if detections else load(model, proposals=given, device=device)
        result = scoring.evaluate(
            detector,
            labelled,
            split=split,
            detections=detections,
            tile=tile,
            report=report,
            include_trained=include_trained,
        )
        log.info("Up to %d detections of a class count in each picture", result.max_detections)
        table = _ap_table(result)
    which = "" if result.split == "all" else f" of the {result.split} split"
    log.info("Scored %d pictures%s", result.pictures, which)
    if json_file:
        with output.json_output(json_file, SCORES) as file:
            print(json.dumps(result.to_dict(), indent=2), file=file)
    if json_file != output.STANDARD_OUTPUT:
        output.print_table(table)
    if result.pictures + result.left_out < len(labelled.split(result.split)):
        raise Exit(output.SOME_FAILED)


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
