"""`boxwright train`."""

import importlib
import os
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from boxwright.cli.options import (
    Classes,
    Data,
    Device,
    Format,
    Images,
    Out,
    Overwrite,
    Proposals,
    Rename,
    open_data,
)
from boxwright.cli.output import printable
from boxwright.core.errors import require_extra
from boxwright.core.memory import lasting_imports


def train(
    data: Data,
    out: Out,
    val: Annotated[
        Path | None, Option(metavar="DATA", help="Validation data, if it is a set of its own.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="M",
            help="A preset, RECIPE:TIMM_NAME, a spec file, a TF config or a trained model.",
        ),
    ] = None,
    minutes: Annotated[
        float | None, Option(metavar="T", help="Time for the whole command; 5 by default.")
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Passes over the data instead.")] = None,
    size: Annotated[
        int | None, Option(metavar="PX", help="The input's side; by default, to suit the objects.")
    ] = None,
    tile: Annotated[
        int | None,
        Option(metavar="PX", help="Learn from tiles of large pictures."),
    ] = None,
    flip: Annotated[bool, Option(help="Mirror pictures; not for text or arrows.")] = True,
    weights: Annotated[
        str | None,
        Option(metavar="W", help="Start from the extractor's alone: imagenet, random or a file."),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="0 by default.")] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on with the run in --out.")] = False,
    overwrite: Overwrite = False,
    proposals: Proposals = None,
    images: Images = None,
    format: Format = None,
    rename: Rename = None,
    classes: Classes = None,
    device: Device = "auto",
) -> None:
    """Train a detector on labelled pictures.

    \b
    boxwright train my-data --out my-model --minutes 5
    boxwright train more-data --model my-model --out better-model
    """
    started = time.monotonic()
    require_extra("train", "training")
    from boxwright import training
    from boxwright.core.model_folder import read_info

    labelled = open_data(data, images, format, rename, classes)
    validation = None if val is None else open_data(val, images, format, rename, classes)
    with lasting_imports():  # for torch, this saves seconds
        importlib.import_module("boxwright.training.run")
    training.train(
        labelled,
        out,
        val=validation,
        model=model,
        weights=weights,
        proposals=proposals,
        minutes=minutes,
        epochs=epochs,
        size=size,
        tile=tile,
        device=device,
        flip=flip,
        seed=seed,
        resume=resume,
        overwrite=overwrite,
        started=started,
    )
    if os.environ.get("RANK", "0") != "0":
        return
    info = read_info(out)
    figures = ", ".join(f"{name.upper()} {value:.3f}" for name, value in info.metrics.items())
    threshold = f", score threshold {info.score_threshold:.2f}" if "ap" in info.metrics else ""
    how = ", ".join(info.provenance.get("measured", ()))
    measured = f" (measured {how})" if how else ""
    print(f"{printable(out)}: validation {figures}{threshold}{measured}")
