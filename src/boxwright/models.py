"""Opening a model or a proposer by name or path."""

import logging
import tempfile
from pathlib import Path

from boxwright.core.errors import BoxwrightError, require_extra
from boxwright.core.files import StrPath
from boxwright.core.model_folder import EMBEDDED, EMBEDDED_NAME, INFO
from boxwright.core.presets import DEFAULT, preset
from boxwright.core.published import PUBLISHED, cache_folder, download
from boxwright.detection.detector import Detector
from boxwright.importers import import_model
from boxwright.proposals import Proposer, open_proposer

log = logging.getLogger(__name__)


def load(
    model: StrPath | None = None,
    *,
    proposals: Proposer | StrPath | None = None,
    threads: int | None = None,
) -> Detector:
    """Open a model folder or a named model; the embedded one by default.

    A Fast R-CNN also needs `proposals`: a proposer, a proposals file or a Faster R-CNN's folder.
    """
    return Detector(find_model(model), threads, as_proposer(proposals, threads))


def load_proposer(
    source: StrPath, model: StrPath | None = None, *, threads: int | None = None
) -> Proposer:
    """Open a proposals file, or the method "rpn" with the Faster R-CNN `model`."""
    return open_proposer(source, None if model is None else find_model(model), threads)


def as_proposer(given: Proposer | StrPath | None, threads: int | None = None) -> Proposer | None:
    if given is None or isinstance(given, Proposer):
        return given
    return open_proposer(given, threads=threads)


def find_model(model: StrPath | None) -> Path:
    """The folder of a trained model. A published one is fetched and converted the first time."""
    if model is None:
        return EMBEDDED
    folder, name = Path(model), str(model)
    if (folder / INFO).is_file():
        return folder
    if name in (EMBEDDED_NAME, DEFAULT):
        return EMBEDDED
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
