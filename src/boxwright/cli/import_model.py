"""`boxwright import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from boxwright.cli.options import Out, Overwrite
from boxwright.cli.output import printable
from boxwright.core.files import read_lines


def import_model(
    path: Annotated[Path, Argument(metavar="PATH", help="A torchvision detector's .pth file.")],
    out: Out,
    arch: Annotated[
        str | None, Option(metavar="NAME", help="torchvision's builder, where shapes cannot tell.")
    ] = None,
    classes: Annotated[
        Path | None, Option(metavar="FILE", help="The class names, one on each line.")
    ] = None,
    norm_eps: Annotated[
        float | None, Option(metavar="EPS", help="The extractor's batch-norm epsilon.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn another toolkit's weights into a model folder.

    \b
    boxwright import fasterrcnn.pth --classes names.txt --out my-model
    """
    from boxwright import importers

    names = None if classes is None else read_lines(classes)
    info = importers.import_model(
        path, out, arch=arch, classes=names, norm_eps=norm_eps, overwrite=overwrite
    ).info
    print(f"{printable(out)}: {info.provenance['architecture']}, {len(info.classes)} classes")
