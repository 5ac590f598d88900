"""`boxwright data check` and `boxwright data convert`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from boxwright.cli import output
from boxwright.cli.options import Classes, Data, Format, Images, Json, Rename, open_data
from boxwright.core.outputs import SHEET, SUMMARY

if TYPE_CHECKING:
    from boxwright.data.summary import Summary

log = logging.getLogger(__name__)


def check(
    data: Data,
    json_file: Json = None,
    sheet: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a contact sheet of labelled pictures.")
    ] = None,
    images: Images = None,
    format: Format = None,
    rename: Rename = None,
    classes: Classes = None,
) -> None:
    """Count a data set's pictures and boxes, and name every problem.

    \b
    boxwright data check my-data
    boxwright data check labels.json --images photos/ --sheet sheet.html
    """
    from boxwright.data.summary import summarise

    output.check_page(sheet, "--sheet", SHEET)
    output.check_json(json_file, SUMMARY)
    labelled = open_data(data, images, format, rename, classes)
    summary, usable = summarise(labelled)
    if json_file:
        with output.json_output(json_file, SUMMARY) as file:
            print(json.dumps(summary.to_dict(), indent=2), file=file)
    if json_file != output.STANDARD_OUTPUT:
        _print(summary)
    if sheet:
        from boxwright.evaluation.report.contact_sheet import write_contact_sheet

        write_contact_sheet(usable, summary, sheet)
    if summary.problems:
        raise Exit(output.SOME_FAILED)


def _print(summary: "Summary") -> None:
    print(
        f"{summary.format}: {summary.pictures} pictures ({summary.negatives} without objects), "
        f"{summary.boxes} boxes, {len(summary.classes)} classes\n"
    )
    rows: list[list[object]] = [["", *(s.replace("none", "no split") for s in summary.splits)]]
    rows.append(["pictures", *(split["pictures"] for split in summary.splits.values())])
    output.print_table(rows + [[name, *row.values()] for name, row in summary.classes.items()])
    sides = ", ".join(f"{name} {side:g}" for name, side in summary.box_sides.items())
    print(f"\nBox sides in pixels: {sides or 'none'}")
    print(f"\nProblems: {len(summary.problems) or 'none'}")
    for problem in summary.problems:
        print(f"  {output.printable(problem)}")


def convert(
    data: Data,
    to: Annotated[
        str, Option(metavar="NAME", help="coco, voc, yolo, csv, labelme, label-studio or tfrecord.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
    pictures: Annotated[bool, Option(help="Copy the pictures too.")] = True,
    images: Images = None,
    format: Format = None,
    rename: Rename = None,
    classes: Classes = None,
) -> None:
    """Write a data set in another format.

    \b
    boxwright data convert my-data --to yolo --out my-yolo-data
    boxwright data convert coco.json --to voc --out sofas --rename couch=sofa --classes sofa
    """
    from boxwright.data.checks import check_pictures, warn_of

    opened = open_data(data, images, format, rename, classes)
    labelled = check_pictures(opened, decode=False, keep_missing=True)
    warn_of(labelled.problems)
    for note in labelled.save(out, to, pictures=pictures):
        log.warning("%s", note)
    boxes = sum(len(sample.boxes) for sample in labelled)
    print(f"{output.printable(out)}: {len(labelled)} pictures, {boxes} boxes")
    if len(labelled) < len(opened) or opened.unread:
        raise Exit(output.SOME_FAILED)
