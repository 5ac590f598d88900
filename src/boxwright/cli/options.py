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
