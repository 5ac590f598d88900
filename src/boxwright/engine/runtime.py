"""A model folder's graph, compiled by ONNX Runtime."""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from boxwright.core.errors import BoxwrightError
from boxwright.core.model_folder import GRAPH
from boxwright.engine import cache

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import onnxruntime

onnxruntime.disable_telemetry_events()  # for a program that imported it before us

__all__ = ["Graph", "check_device", "onnxruntime"]

DEVICES = ("auto", "cpu", "cuda")
_WEIGHTS_APART = "session.optimized_model_external_initializers_file_name"
_CUDA = "CUDAExecutionProvider"


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise BoxwrightError(f"--device must be one of {', '.join(DEVICES)}, not {device}")


def _providers(device: str) -> list[Any]:
    check_device(device)
    if device != "cpu" and _CUDA in onnxruntime.get_available_providers():
        return [(_CUDA, {"use_tf32": "0"}), "CPUExecutionProvider"]  # float32 means float32
    if device == "cuda":
        raise BoxwrightError("--device cuda needs onnxruntime-gpu in place of onnxruntime")
    return ["CPUExecutionProvider"]


class Graph:
    """Safe to run from several threads at once. It is compiled anew for each thread count."""

    def __init__(
        self, folder: Path, threads: int, device: str = "cpu", cached: bool = False
    ) -> None:
        self._providers = _providers(device)
        self._cached = cached and len(self._providers) == 1
        self._folder, self._lock = folder, threading.Lock()
        self._sessions = {threads: self._compile(threads)}
        if device == "cuda" and _CUDA not in self._sessions[threads].get_providers():
            raise BoxwrightError("--device cuda: ONNX Runtime could not start on the GPU")
        self._outputs = [output.name for output in self._sessions[threads].get_outputs()]

    def run(self, inputs: Mapping[str, NDArray[Any]], threads: int) -> dict[str, NDArray[Any]]:
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._compile(threads)
        return dict(zip(self._outputs, self._sessions[threads].run(None, inputs), strict=True))

    def _compile(self, threads: int) -> onnxruntime.InferenceSession:
        if self._cached:
            with suppress(Exception):  # whatever is wrong with the cache, the model can do without
                return self._from_cache(threads)
        try:
            return onnxruntime.InferenceSession(
                self._folder / GRAPH, _options(threads), self._providers
            )
        except Exception as error:  # its errors share no narrower base class
            reason = " ".join(str(error).split())
            raise BoxwrightError(
                f"{self._folder}: the model is incomplete or damaged: {reason}"
            ) from None

    def _from_cache(self, threads: int) -> onnxruntime.InferenceSession:
        entry = cache.entry_for(self._folder, onnxruntime.__version__)
        if not entry.exists():
            with cache.filling(entry) as staging:
                options = _options(1)
                options.optimized_model_filepath = str(staging / GRAPH)
                options.add_session_config_entry(_WEIGHTS_APART, "weights.bin")
                onnxruntime.InferenceSession(self._folder / GRAPH, options, self._providers)
        options = _options(threads)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return onnxruntime.InferenceSession(entry / GRAPH, options, self._providers)


def _options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures are raised; do not print them as well
    # Workers spin between a run's operators, but must not hold a core between runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options
