"""`boxwright eval`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from boxwright.cli import output
from boxwright.cli.options import Data, Format, Images, Json
from boxwright.core.errors import BoxwrightError

if TYPE_CHECKING:
    from boxwright.evaluation.evaluate import ClassFigures, Evaluation

log = logging.getLogger(__name__)


def evaluate(
    data: Data,
    model: Annotated[
        str | None, Option(metavar="M", help="A model folder or name; the embedded one by default.")
    ] = None,
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="JSON Lines from detect, or COCO results.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="S", help="train, val, test or all; val by default, else all.")
    ] = None,
    json_file: Json = None,
    images: Images = None,
    format: Format = None,
) -> None:
    """Score a model or a detections file: COCO AP and VOC AP, by class.

    \b
    boxwright eval my-data --model my-model --split test
    boxwright eval labels.json --detections found.jsonl --json scores.json
    """
    from boxwright.core.model_folder import EMBEDDED
    from boxwright.data.dataset import Dataset
    from boxwright.evaluation import evaluate as scoring

    if model and detections:
        raise BoxwrightError("give --model or --detections, not both")
    output.refuse_to_replace(json_file, [data, detections])
    labelled = Dataset.open(data, images, format=format)
    chosen = None if detections else model or EMBEDDED
    result = scoring.evaluate(chosen, labelled, split=split, detections=detections)
    which = "all" if result.split == "all" else f"the {result.split} split:"
    log.info("Scored %s %d pictures", which, result.pictures)
    if json_file:
        with output.json_output(json_file) as file:
            print(json.dumps(result.to_dict(), indent=2), file=file)
    if json_file != output.STANDARD_OUTPUT:
        objects = sum(figures.objects for figures in result.per_class.values())
        output.print_table(
            [
                ["class", "objects", "AP", "AP50", "AP75", "VOC 11-point", "VOC all-point"],
                *([name, row.objects, *_cells(row)] for name, row in result.per_class.items()),
                ["all classes", objects, *_cells(result)],
            ]
        )


def _cells(row: "ClassFigures | Evaluation") -> list[str]:
    figures = (row.ap, row.ap50, row.ap75, row.voc_ap_11_point, row.voc_ap_all_point)
    return ["-" if figure is None else f"{figure:.3f}" for figure in figures]
