"""A model folder's graph, compiled by ONNX Runtime."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from boxwright.core.errors import BoxwrightError
from boxwright.core.model_folder import GRAPH

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import onnxruntime

onnxruntime.disable_telemetry_events()  # for a program that imported it before us


class Graph:
    """Safe to run from several threads at once."""

    def __init__(self, folder: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # failures are raised; do not print them as well
        # Workers spin between a run's operators, but must not hold a core between runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                folder / GRAPH, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # its errors share no narrower base class
            reason = " ".join(str(error).split())
            raise BoxwrightError(
                f"{folder}: the model is incomplete or damaged: {reason}"
            ) from None
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
