"""Object detection that trains in minutes and runs fast on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from boxwright.core import __version__ as __version__

if TYPE_CHECKING:
    from boxwright.core.detections import Detections
    from boxwright.core.errors import BoxwrightError
    from boxwright.data.dataset import Dataset
    from boxwright.deployment import export, quantize
    from boxwright.detection.detector import Detector
    from boxwright.evaluation.evaluate import evaluate
    from boxwright.evaluation.figures import Evaluation
    from boxwright.evaluation.recall import evaluate_proposals
    from boxwright.importers import import_model
    from boxwright.models import load, load_proposer
    from boxwright.proposals import Proposer
    from boxwright.training import train

__all__ = [
    "BoxwrightError",
    "Dataset",
    "Detections",
    "Detector",
    "Evaluation",
    "Proposer",
    "evaluate",
    "evaluate_proposals",
    "export",
    "import_model",
    "load",
    "load_proposer",
    "quantize",
    "train",
]

# Imported on first use, so that each command pays only for what it runs.
_HOMES = {
    "BoxwrightError": "core.errors",
    "Dataset": "data.dataset",
    "Detections": "core.detections",
    "Detector": "detection.detector",
    "Evaluation": "evaluation.figures",
    "Proposer": "proposals",
    "evaluate": "evaluation.evaluate",
    "evaluate_proposals": "evaluation.recall",
    "export": "deployment",
    "quantize": "deployment",
    "import_model": "importers",
    "load": "models",
    "load_proposer": "models",
    "train": "training",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'boxwright' has no attribute {name!r}")
    return getattr(import_module(f"boxwright.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
