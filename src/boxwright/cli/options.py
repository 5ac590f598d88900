"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import EdgeBoxesSpec

if TYPE_CHECKING:
    from boxwright.data.dataset import Dataset

Data = Annotated[
    Path, Argument(metavar="DATA", help="A folder or zip of labelled pictures, or a label file.")
]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="Where the pictures are, if they lie elsewhere.")
]
Format = Annotated[
    str | None,
    Option(metavar="NAME", help="Such as coco, voc, yolo or csv, if DATA has several."),
]
Rename = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="Rename a class, or merge two; repeat as needed."),
]
Classes = Annotated[str | None, Option(metavar="A,B", help="Keep only these classes' objects.")]
Json = Annotated[
    Path | None, Option("--json", metavar="FILE", help="Write JSON here; - is standard output.")
]
Sources = Annotated[list[Path], Argument(metavar="SOURCE...", help="Pictures, videos and folders.")]
Draw = Annotated[
    Path | None, Option(metavar="DIR", help="Save the pictures here with their boxes.")
]
Threads = Annotated[int | None, Option(metavar="N", help="All cores by default.")]
Model = Annotated[
    str | None, Option(metavar="M", help="A model folder or name; the embedded one by default.")
]
Proposals = Annotated[
    str | None,
    Option(metavar="P", help="For a Fast R-CNN or DeepBox: a method, a model or a file."),
]
Alpha = Annotated[
    float | None, Option(metavar="A", help="Edge Boxes: the overlap of windows; 0.65 by default.")
]
Beta = Annotated[
    float | None, Option(metavar="B", help="Edge Boxes: the overlap that NMS allows; 0.75.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any other parameter of Edge Boxes."),
]
Device = Annotated[
    str, Option(metavar="NAME", help="cpu, cuda, or auto for a GPU if there is one.")
]
Tile = Annotated[
    int | None,
    Option(metavar="PX", help="Search large pictures in tiles of this side; 0 for none."),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the model.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the model in --out.")]


def pairs(given: list[str] | None, option: str) -> dict[str, str]:
    """An option that is repeated as NAME=VALUE."""
    parts = [text.partition("=") for text in given or ()]
    if wrong := [name for name, equals, value in parts if not (name and equals and value)]:
        raise BoxwrightError(f"{option} takes two things joined by =, not {wrong[0]!r}")
    chosen: dict[str, str] = {}
    for name, _, value in parts:
        if chosen.setdefault(name.strip(), value.strip()) != value.strip():
            raise BoxwrightError(f"{option} gives {name.strip()} two values; give it one")
    return chosen


def refuse_unused(reason: str, **options: object) -> None:
    """Refuse any of these options that was given, since it would have no effect."""
    for name, value in options.items():
        if value is not None:
            raise BoxwrightError(f"--{name.replace('_', '-')} {reason}; leave it out")


def open_data(
    path: Path,
    images: Path | None,
    format: str | None,
    rename: list[str] | None,
    classes: str | None,
) -> "Dataset":
    from boxwright.data.dataset import Dataset

    picked = None if classes is None else [name.strip() for name in classes.split(",")]
    return Dataset.open(
        path, images, format=format, rename=pairs(rename, "--rename"), classes=picked
    )


def edge_boxes_settings(
    alpha: float | None, beta: float | None, others: list[str] | None
) -> dict[str, Any]:
    named = {"alpha": alpha, "beta": beta}
    given = [f"{name}={value}" for name, value in named.items() if value is not None]
    for name, equals, value in (text.partition("=") for text in others or ()):
        given.append(name.replace("-", "_") + equals + value)
    settings = pairs(given, "--set")
    if unknown := settings.keys() - set(EdgeBoxesSpec.__struct_fields__):
        known = ", ".join(EdgeBoxesSpec.__struct_fields__)
        raise BoxwrightError(f"Edge Boxes has no parameter {unknown.pop()}; choose from {known}")
    return settings
