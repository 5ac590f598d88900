"""Opening a model or a proposer by name or path."""

import logging
import tempfile
from pathlib import Path

from boxwright.core.errors import BoxwrightError, require_extra
from boxwright.core.files import StrPath
from boxwright.core.model_folder import EMBEDDED, EMBEDDED_MODELS, EMBEDDED_NAME, INFO
from boxwright.core.parallel import thread_count
from boxwright.core.presets import DEFAULT, preset
from boxwright.core.published import PUBLISHED, cache_folder, download
from boxwright.detection.detector import Detector
from boxwright.importers import import_model
from boxwright.proposals import DEFAULT_METHOD, Proposer, open_proposer

log = logging.getLogger(__name__)


def load(
    model: StrPath | None = None,
    *,
    proposals: Proposer | StrPath | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> Detector:
    """Open a model folder or a named model; the embedded one by default.

    `proposals` replaces the proposer that a Fast R-CNN was trained on.
    """
    return Detector(
        find_model(model), threads, as_proposer(proposals, threads), device, cached=True
    )


def load_proposer(
    source: StrPath = DEFAULT_METHOD,
    model: StrPath | None = None,
    *,
    proposals: Proposer | StrPath | None = None,
    threads: int | None = None,
    **settings: object,
) -> Proposer:
    """Open a method by name, a DeepBox's or Faster R-CNN's folder, or a proposals file.

    Args:
        source: The methods are "edgeboxes", "deepbox", "fast-deepbox" and "rpn".
        model: The method's model: a Faster R-CNN for "rpn", or a DeepBox of your own.
        proposals: The boxes that a DeepBox ranks, in place of Edge Boxes'.
        settings: Edge Boxes' parameters, such as `alpha` and `beta`.
    """
    folder = None if model is None else find_model(model)
    inner = as_proposer(proposals, threads)
    return open_proposer(source, thread_count(threads), folder, inner, settings)


def as_proposer(given: Proposer | StrPath | None, threads: int | None = None) -> Proposer | None:
    if given is None or isinstance(given, Proposer):
        return given
    return load_proposer(given, threads=threads)


def find_model(model: StrPath | None) -> Path:
    """The folder of a trained model. A published one is fetched and converted the first time."""
    if model is None:
        return EMBEDDED
    folder, name = Path(model), str(model)
    if (folder / INFO).is_file():
        return folder
    if name == DEFAULT:
        return EMBEDDED
    if name in (EMBEDDED_NAME, "ssd-voc", "deepbox", "fast-deepbox"):
        return EMBEDDED_MODELS / name
    if name in PUBLISHED:
        return _published(name)
    if preset(name):
        raise BoxwrightError(
            f"{name} is a preset with no trained weights: "
            f"run boxwright train DATA --model {name} --out DIR, then use DIR"
        )
    if folder.exists():
        raise BoxwrightError(f"{folder}: not a model folder, as it holds no {INFO}")
    raise BoxwrightError(f"{name}: no such model or folder; boxwright models lists the names")


def _published(name: str) -> Path:
    folder = cache_folder(name)
    if not (folder / INFO).is_file():
        require_extra("train", f"the first use of {name}, which converts it,")
        log.info("Fetching %s into %s", name, folder)
        with tempfile.TemporaryDirectory() as scratch:
            weights = download(PUBLISHED[name], Path(scratch))
            import_model(weights, folder, arch=PUBLISHED[name].architecture, overwrite=True)
    return folder
