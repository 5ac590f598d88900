"""A run's output folder.

model.json, model.onnx, weights.safetensors   the best model so far
metrics.jsonl                                 one line per validation
checkpoint/                                   the latest model, and the state to resume from
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import msgspec
import safetensors.torch
from torch import Tensor

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import write_bytes
from boxwright.core.model_folder import FORMAT_VERSION, GRAPH, INFO, WEIGHTS, ModelInfo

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
    """Of the training pictures and labels."""
    validation_pictures: int | None = None
    step: int = 0
    progress: float = 0.0
    seconds: float = 0.0
    history: list[dict[str, Any]] = []


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.latest = path / "checkpoint"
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
            yield

    def refuse_if_used(self) -> None:
        if any(path.exists() for path in self._files()):
            raise BoxwrightError(
                f"{self.path}: already holds a model; choose another --out, "
                "or pass --resume to carry on or --overwrite to replace it"
            )

    def clear(self) -> None:
        """Remove what an earlier run wrote, and nothing else."""
        for path in self._files():
            path.unlink(missing_ok=True)

    def save(self, state: RunState, tensors: dict[str, Tensor]) -> None:
        packed = {name: tensor.contiguous() for name, tensor in tensors.items()}
        metadata = {"run": msgspec.json.encode(state).decode()}
        write_bytes(self._state, safetensors.torch.save(packed, metadata))
        write_bytes(self.path / _METRICS, msgspec.json.Encoder().encode_lines(state.history))

    def load(self) -> tuple[RunState, dict[str, Tensor]]:
        if not self._state.is_file():
            raise BoxwrightError(f"{self.path}: holds no run to resume; start one without --resume")
        try:
            with safetensors.safe_open(self._state, "pt") as file:
                state = msgspec.json.decode(file.metadata()["run"], type=RunState)
            return state, safetensors.torch.load(self._state.read_bytes())
        except (safetensors.SafetensorError, msgspec.DecodeError) as error:
            raise BoxwrightError(f"{self._state}: cannot be resumed from: {error}") from None

    def _files(self) -> list[Path]:
        models = [f / name for f in (self.path, self.latest) for name in (INFO, WEIGHTS, GRAPH)]
        return [self._state, *models, self.path / _METRICS]
