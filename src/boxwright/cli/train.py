"""`boxwright train`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from boxwright.cli.options import Data, Format, Images, Out, Overwrite, Proposals
from boxwright.cli.output import printable
from boxwright.core.errors import require_extra


def train(
    data: Data,
    out: Out,
    val: Annotated[
        Path | None, Option(metavar="DATA", help="Validation data, if it is a set of its own.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="M", help="A preset, RECIPE:TIMM_NAME, a spec file or a model to fine-tune."
        ),
    ] = None,
    minutes: Annotated[
        float | None, Option(metavar="T", help="Time for the whole command; 5 by default.")
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Passes over the data instead.")] = None,
    size: Annotated[
        int | None, Option(metavar="PX", help="The input's side; raise it for small objects.")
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
) -> None:
    """Train a detector on labelled pictures.

    \b
    boxwright train my-data --out my-model --minutes 5
    boxwright train more-data --model my-model --out better-model
    """
    started = time.monotonic()
    require_extra("train", "training")
    from boxwright import training
    from boxwright.data.dataset import Dataset

    detector = training.train(
        Dataset.open(data, images, format=format),
        out,
        val=None if val is None else Dataset.open(val, images, format=format),
        model=model,
        weights=weights,
        proposals=proposals,
        minutes=minutes,
        epochs=epochs,
        size=size,
        flip=flip,
        seed=seed,
        resume=resume,
        overwrite=overwrite,
        started=started,
    )
    info = detector.info
    print(
        f"{printable(out)}: validation AP {info.metrics['ap']:.3f}, "
        f"AP50 {info.metrics['ap50']:.3f}, score threshold {info.score_threshold:.2f}"
    )
