"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A folder or label file: COCO, VOC or YOLO.")]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="Where the pictures are, if they lie elsewhere.")
]
Format = Annotated[
    str | None, Option(metavar="NAME", help="coco, voc or yolo, where a folder holds several.")
]
Json = Annotated[
    Path | None, Option("--json", metavar="FILE", help="Write JSON here; - is standard output.")
]
Sources = Annotated[list[Path], Argument(metavar="SOURCE...", help="Pictures and folders.")]
Draw = Annotated[
    Path | None, Option(metavar="DIR", help="Save the pictures here with their boxes.")
]
Threads = Annotated[int | None, Option(metavar="N", help="All cores by default.")]
Model = Annotated[
    str | None, Option(metavar="M", help="A model folder or name; the embedded one by default.")
]
Proposals = Annotated[
    str | None,
    Option(metavar="P", help="For a Fast R-CNN: a proposals file, or a Faster R-CNN's folder."),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the model.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the model in --out.")]
