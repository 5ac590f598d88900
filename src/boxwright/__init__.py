"""Object detection that trains in minutes and runs fast on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from boxwright.core.detections import Detections
    from boxwright.core.errors import BoxwrightError
    from boxwright.data.dataset import Dataset
    from boxwright.detection.detector import Detector, load
    from boxwright.evaluation.evaluate import Evaluation, evaluate
    from boxwright.training import train

__version__ = "0.1.0"
__all__ = [
    "BoxwrightError",
    "Dataset",
    "Detections",
    "Detector",
    "Evaluation",
    "evaluate",
    "load",
    "train",
]

# Imported on first use, so that each command pays only for what it runs.
_HOMES = {
    "BoxwrightError": "core.errors",
    "Dataset": "data.dataset",
    "Detections": "core.detections",
    "Detector": "detection.detector",
    "Evaluation": "evaluation.evaluate",
    "evaluate": "evaluation.evaluate",
    "load": "detection.detector",
    "train": "training",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'boxwright' has no attribute {name!r}")
    return getattr(import_module(f"boxwright.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
