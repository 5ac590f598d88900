"""A run's output folder.

model.json, model.onnx, weights.safetensors   the best model so far
metrics.jsonl                                 one line per validation
report.html                                   its errors, and the learning curves
proposer/                                     a cascade's first step
checkpoint/                                   the last model validated, and the state to resume from
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import msgspec
import safetensors.torch
from torch import Tensor

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import remove_partial_files, write_bytes
from boxwright.core.model_folder import (
    EDGE_BOXES_SETTINGS,
    FORMAT_VERSION,
    GRAPH,
    INFO,
    INNER,
    WEIGHTS,
    ModelInfo,
    copy_model,
    read_info,
)

log = logging.getLogger(__name__)

_METRICS = "metrics.jsonl"
_LOCK = ".lock"


class RunState(msgspec.Struct, kw_only=True):
    """All that a run needs to carry on, besides tensors."""

    format_version: int = FORMAT_VERSION
    info: ModelInfo
    seed: int
    minutes: float | None
    epochs: int | None
    fingerprint: str
    """Of the training and validation pictures and labels."""
    asked: dict[str, str] = {}
    """The options that chose the model, as they were given."""
    validation_pictures: int | None = None
    step: int = 0
    progress: float = 0.0
    seconds: float = 0.0
    losses: dict[str, list[float]] = {}
    """Each term at each step since the last validation."""
    history: list[dict[str, Any]] = []


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.latest = path / "checkpoint"
        self.scratch = self.latest / "scratch"
        """Proposals and tiles, which can be made again."""
        self.report = path / "report.html"
        self._state = self.latest / "state.safetensors"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system lets go of the lock however the process ends."""
        if self.path.exists() and not self.path.is_dir():
            raise BoxwrightError(f"{self.path}: is a file; --out names a folder")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(timeout=0)
        except filelock.Timeout:
            raise BoxwrightError(f"{self.path}: another run is writing to this folder") from None
        with lock:
            for folder in (self.path, self.latest):
                remove_partial_files(folder)
            yield

    def is_used(self) -> bool:
        return any(path.exists() for path in self._files())

    def clear(self) -> None:
        """Remove what an earlier run wrote, and nothing else."""
        for path in self._files():
            path.unlink(missing_ok=True)
        for model in (self.path, self.latest):
            while (model := model / INNER).is_dir():
                for name in (INFO, EDGE_BOXES_SETTINGS, WEIGHTS, GRAPH):
                    (model / name).unlink(missing_ok=True)
        shutil.rmtree(self.scratch / "proposals", ignore_errors=True)

    def drop_scratch(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def save(self, state: RunState, tensors: dict[str, Tensor]) -> None:
        packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        metadata = {"run": msgspec.json.encode(state).decode()}
        write_bytes(self._state, safetensors.torch.save(packed, metadata))
        write_bytes(self.path / _METRICS, msgspec.json.Encoder().encode_lines(state.history))

    def promote(self) -> bool:
        """Make the latest model the run's, if it is better. Safe to repeat after a kill.

        A model's description is written last, so one that has figures goes with its weights.
        """
        if not (self.latest / INFO).is_file() or not (new := read_info(self.latest)).metrics:
            return False
        old = read_info(self.path) if (self.path / INFO).is_file() else None
        if old and "provisional" not in old.provenance:
            main = next(iter(new.metrics))
            if main not in old.metrics:
                raise BoxwrightError(f"{self.path}: holds another model than the run's")
            ranks = [(m.metrics[main], m.provenance["steps"]) for m in (old, new)]
            if "provisional" in new.provenance or ranks[1] <= ranks[0]:
                return False
        copy_model(self.latest, self.path)
        return True

    def model_files(self) -> dict[Path, bytes]:
        inner = [path for path in (self.path / INNER).rglob("[!.]*") if path.is_file()]
        files = [*inner, *(self.path / name for name in (WEIGHTS, GRAPH, INFO))]
        return {path.relative_to(self.path): path.read_bytes() for path in files}

    def load(self) -> tuple[RunState, dict[str, Tensor]] | None:
        """None where no run has got as far as its first step, so that --resume begins one."""
        if not self._state.is_file():
            if (self.path / INFO).exists():
                raise BoxwrightError(f"{self.path}: holds a model but no run; pass it as --model")
            log.info("%s holds no run to resume, so one begins", self.path)
            return None
        try:
            with safetensors.safe_open(self._state, "pt") as file:
                state = msgspec.json.decode(file.metadata()["run"], type=RunState)
            return state, safetensors.torch.load(self._state.read_bytes())
        except (safetensors.SafetensorError, msgspec.DecodeError) as error:
            raise BoxwrightError(f"{self._state}: cannot be resumed from: {error}") from None

    def _files(self) -> list[Path]:
        models = [f / name for f in (self.path, self.latest) for name in (INFO, WEIGHTS, GRAPH)]
        return [self._state, *models, self.path / _METRICS, self.report]
