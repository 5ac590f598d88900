"""`boxwright export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from boxwright.cli.options import (
    Classes,
    Format,
    Images,
    Out,
    Overwrite,
    Rename,
    Tile,
    open_data,
    refuse_unused,
)
from boxwright.cli.output import printable
from boxwright.core.errors import BoxwrightError


def export(
    model: Annotated[str, Argument(metavar="MODEL", help="A model folder or name.")],
    out: Out,
    int8: Annotated[
        bool, Option("--int8", help="Write a faster model folder, if it keeps its accuracy.")
    ] = False,
    data: Annotated[
        Path | None, Option("--data", metavar="DATA", help="Labelled pictures, for --int8.")
    ] = None,
    tile: Tile = None,
    overwrite: Overwrite = False,
    images: Images = None,
    format: Format = None,
    rename: Rename = None,
    classes: Classes = None,
) -> None:
    """Write a model as one ONNX file, or quantize it.

    \b
    boxwright export my-model --out shipped/
    boxwright export my-model --int8 --data my-data --out my-model-int8
    """
    from boxwright import deployment
    from boxwright.models import load

    if int8 != (data is not None):
        raise BoxwrightError("--int8 and --data go together")
    if data is None:
        refuse_unused("is the format of --data: export writes only ONNX", format=format)
        refuse_unused(
            "goes with --int8 --data", images=images, rename=rename or None, classes=classes
        )
        file = deployment.export(load(model), out, tile=tile, overwrite=overwrite)
        print(f"{printable(file)}: example.py beside it shows how to run it")
        return
    refuse_unused("is for one ONNX file: an INT8 model keeps its own", tile=tile)
    labelled = open_data(data, images, format, rename, classes)
    facts = deployment.quantize(load(model), labelled, out, overwrite=overwrite).info.provenance[
        "int8"
    ]
    print(
        f"{printable(out)}: AP {facts['ap_before']:.3f} to {facts['ap_after']:.3f}, "
        f"{facts['speedup']:.2f} times as fast, {facts['float_layers']} layers kept in float"
    )
