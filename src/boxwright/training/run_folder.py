"""A run's output folder.

model.json, model.onnx, weights.safetensors   the run's model
metrics.jsonl                                 one line per validation
report.html                                   its errors, and the learning curves
proposer/                                     a cascade's first step
checkpoint/                                   the latest weights, and the state to resume from

While an earlier model is being replaced, it stays where it is, and all but the checkpoint of the
new one waits in checkpoint/scratch/next/ for the run to end.
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import msgspec
import safetensors.torch
from torch import Tensor

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import is_partial, remove_partial_files, write_bytes
from boxwright.core.model_folder import (
    CHECKPOINT,
    FORMAT_VERSION,
    GRAPH,
    INFO,
    INNER,
    METRICS_FILE,
    REPORT_FILE,
    SCRATCH,
    STATE,
    WEIGHTS,
    ModelInfo,
    TrainedOn,
    copy_model,
    read_info,
    read_model,
)
from boxwright.core.model_outputs import check_model_output, remove_belongings, replace_model
from boxwright.core.outputs import METRICS, REPORT, check_output

log = logging.getLogger(__name__)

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
    inherited: TrainedOn | None = None
    """What the starting model trained on. None in a run that Boxwright 0.1 began."""
    joined: bool = False
    """Whether the hold-out has joined the training pictures."""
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
        self.latest = path / CHECKPOINT
        self.scratch = self.latest / SCRATCH
        """What is of no use once the run has ended."""
        self._next = self.scratch / "next"
        self._state = self.latest / STATE

    @property
    def kept(self) -> Path:
        """Where the run's model is."""
        return self._next if self._next.is_dir() else self.path

    @property
    def report(self) -> Path:
        return self.kept / REPORT_FILE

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
            for folder in (self.path, self.latest, self._next):
                _mend(folder)
            yield

    def check_free(self, overwrite: bool) -> None:
        """Refuse a new run that would replace a user's file, or a model without `overwrite`."""
        check_output(self.path / REPORT_FILE, REPORT)
        check_output(self.path / METRICS_FILE, METRICS)
        if (self.path / INFO).exists() or not self._state.exists():
            check_model_output(self.path, overwrite=True)
        check_model_output(self.latest, overwrite=True)
        if not overwrite and (work := self._earlier_work()):
            raise BoxwrightError(
                f"{self.path}: already holds {work}; choose another --out, "
                "or pass --resume to carry on or --overwrite to replace it"
            )

    def _earlier_work(self) -> str | None:
        """What a new run would lose. A run that was killed before it saved a step leaves none."""
        if (self.path / INFO).exists() or (self.path / REPORT_FILE).exists():
            return "a model"
        if self._state.exists():
            saved = self.load()
            return "a stopped run" if saved and saved[0].step else None
        return "a model" if (self.latest / INFO).exists() else None

    def clear(self) -> None:
        """Remove what an earlier run wrote, except a model, which stays until `finish`."""
        self._state.unlink(missing_ok=True)
        for name in ("proposals", self._next.name):
            shutil.rmtree(self.scratch / name, ignore_errors=True)
        replacing = (self.path / INFO).exists()
        for folder in (self.latest,) if replacing else (self.latest, self.path):
            remove_belongings(folder, keep_checkpoint=True)
            for name in (INFO, WEIGHTS, GRAPH):
                (folder / name).unlink(missing_ok=True)
        if replacing:
            self._next.mkdir(parents=True)

    def save(self, state: RunState, tensors: dict[str, Tensor]) -> None:
        write_bytes(self.kept / METRICS_FILE, msgspec.json.Encoder().encode_lines(state.history))
        packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        metadata = {"run": msgspec.json.encode(state).decode()}
        write_bytes(self._state, safetensors.torch.save(packed, metadata))

    def kept_info(self) -> ModelInfo | None:
        return read_info(self.kept) if (self.kept / INFO).is_file() else None

    def keep_latest(self) -> None:
        copy_model(self.latest, self.kept)

    def finish(self) -> None:
        """Put a model that waits in place of the old one, and tidy up. Safe to repeat."""
        if (self._next / INFO).is_file():
            replace_model(
                self.path, read_model(self._next), self._copy_proposer, keep_checkpoint=True
            )
            for name in (METRICS_FILE, REPORT_FILE):
                if (self._next / name).is_file():
                    write_bytes(self.path / name, (self._next / name).read_bytes())
            (self._next / INFO).unlink()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _copy_proposer(self, target: Path) -> None:
        if (self._next / INNER).is_dir():
            shutil.copytree(self._next / INNER, target, dirs_exist_ok=True)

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


def _mend(folder: Path) -> None:
    """Finish or undo the writes that a kill cut short."""
    if any(map(is_partial, folder.glob(".*"))):
        with suppress(BoxwrightError, FileNotFoundError):
            copy_model(folder, folder)  # reading it finds the files that were not yet renamed
        remove_partial_files(folder)
