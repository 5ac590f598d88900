"""Training. Needs the `train` extra, which is checked before anything imports torch."""

import time
from pathlib import Path

from boxwright.core.errors import require_extra
from boxwright.core.files import StrPath
from boxwright.core.model_folder import read_info
from boxwright.core.specs import DeepBoxSpec
from boxwright.data.dataset import Dataset, as_dataset
from boxwright.detection.detector import Detector
from boxwright.models import as_proposer, load_proposer
from boxwright.proposals import Proposer
from boxwright.training.request import Request


def train(
    data: Dataset | StrPath,
    out: StrPath,
    *,
    val: Dataset | StrPath | None = None,
    model: StrPath | None = None,
    weights: StrPath | None = None,
    proposals: Proposer | StrPath | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    size: int | None = None,
    tile: int | None = None,
    flip: bool = True,
    seed: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    started: float | None = None,
) -> Detector | Proposer:
    """Train a detector on `data`, leave it in the folder `out`, and return it.

    A DeepBox is returned as a proposer.

    Args:
        val: Validation data. By default the data's own split, or else a part held out.
        model: A preset, `RECIPE:TIMM_NAME`, a spec file, or a model to fine-tune.
        weights: Start a preset from its extractor's weights alone: "imagenet", "random" or a file.
        proposals: For a Fast R-CNN or a DeepBox: a proposer, a method, a model or a file.
        minutes: The time for the whole call; 5 unless `epochs` is given.
        epochs: A number of passes over the data, instead of a time.
        size: The input's side in pixels.
        tile: Learn from tiles of this side, for large pictures of small objects.
        flip: False where left and right matter, as in text or arrows.
        resume: Carry on with the unfinished run in `out`, under its own settings.
        overwrite: Replace the model in `out`.
        device: "cpu", "cuda", or "auto" for a GPU where there is one.
        started: The `time.monotonic()` from which `minutes` counts, if earlier than this call.
    """
    started = time.monotonic() if started is None else started
    require_extra("train", "training")
    request = Request(
        Path(out),
        model,
        weights,
        minutes,
        epochs,
        size,
        flip,
        seed,
        resume,
        overwrite,
        tile,
        device,
    )
    data, val = as_dataset(data), None if val is None else as_dataset(val)

    from boxwright.training.run import run

    proposer = as_proposer(proposals)
    run(request, data, val, proposer, started)
    if isinstance(read_info(request.out).spec, DeepBoxSpec):
        return load_proposer(request.out, proposals=proposer)
    return Detector(request.out, proposer=proposer)
