"""`boxwright import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from boxwright.cli.options import Out, Overwrite
from boxwright.cli.output import printable


def import_model(
    path: Annotated[
        Path,
        Argument(
            metavar="PATH", help="A TF Object Detection API folder, or a torchvision .pth file."
        ),
    ],
    out: Out,
    arch: Annotated[
        str | None, Option(metavar="NAME", help="torchvision's builder, where shapes cannot tell.")
    ] = None,
    classes: Annotated[
        Path | None,
        Option(metavar="FILE", help="A label map, or the class names, one on each line."),
    ] = None,
    norm_eps: Annotated[
        float | None, Option(metavar="EPS", help="torchvision's batch-norm epsilon.")
    ] = None,
    clip_before_nms: Annotated[
        bool, Option("--clip-before-nms", help="As older releases of the TF API did.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Turn another toolkit's weights into a model folder.

    \b
    boxwright import exported-model/ --out my-model
    boxwright import fasterrcnn.pth --classes names.txt --out my-model
    """
    from boxwright import importers

    info = importers.import_model(
        path,
        out,
        arch=arch,
        classes=classes,
        clip_before_nms=clip_before_nms,
        norm_eps=norm_eps,
        overwrite=overwrite,
    ).info
    print(f"{printable(out)}: {info.provenance['architecture']}, {len(info.classes)} classes")
