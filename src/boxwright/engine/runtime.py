"""A model folder's graph, compiled by ONNX Runtime."""

import mmap
import os
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from numpy.typing import NDArray

from boxwright.core.errors import BoxwrightError
from boxwright.core.model_folder import GRAPH, WEIGHTS, damaged
from boxwright.engine import cache

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import onnxruntime

onnxruntime.disable_telemetry_events()  # for a program that imported it before us

__all__ = ["Graph", "Source", "check_device", "fill_cache", "on_cpu", "onnxruntime"]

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


def on_cpu(device: str) -> bool:
    return len(_providers(device)) == 1


class Source(NamedTuple):
    """All that a graph is compiled from, so that its folder is never read again."""

    folder: Path
    """For messages."""
    graph: bytes
    weights: bytes | mmap.mmap = b""
    entry: Path | None = None
    """In the cache, if the graph and weights are that entry's, and so optimised already."""


class Graph:
    """Safe to run from several threads at once. It is compiled anew for each thread count."""

    def __init__(self, source: Source, threads: int, device: str = "cpu") -> None:
        self._source, self._providers, self._lock = source, _providers(device), threading.Lock()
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
        source, options = self._source, _options(threads)
        if source.entry:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            # From the file, sessions share one copy of the weights. It may be deleted at any time.
            with suppress(Exception):
                return onnxruntime.InferenceSession(source.entry / GRAPH, options, self._providers)
        return _session(source, options, self._providers)


def fill_cache(entry: Path, source: Source) -> None:
    with cache.filling(entry) as staging:
        options = _options(1)
        options.optimized_model_filepath = str(staging / GRAPH)
        options.add_session_config_entry(_WEIGHTS_APART, cache.COMPILED_WEIGHTS)
        _session(source, options, _providers("cpu"))


def _session(
    source: Source, options: onnxruntime.SessionOptions, providers: list[Any]
) -> onnxruntime.InferenceSession:
    name = cache.COMPILED_WEIGHTS if source.entry else WEIGHTS
    from_memory = getattr(options, "add_external_initializers_from_files_in_memory", None)
    with ExitStack() as stack:
        graph: bytes | Path = source.graph
        if source.weights and from_memory:
            from_memory([name], [source.weights], [len(source.weights)])
        elif source.weights:  # releases up to 1.23 take only files
            scratch = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            (scratch / name).write_bytes(source.weights)
            (graph := scratch / GRAPH).write_bytes(source.graph)
        try:
            return onnxruntime.InferenceSession(graph, options, providers)
        except Exception as error:  # its errors share no narrower base class
            raise damaged(source.folder, " ".join(str(error).split())) from None


def _options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures are raised; do not print them as well
    # Workers spin between a run's operators, but must not hold a core between runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options
