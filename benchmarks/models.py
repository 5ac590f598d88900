"""Models that several benchmarks time."""

from boxwright import load
from boxwright.core.model_folder import GRAPH, copy_model
from boxwright.core.parallel import cores
from boxwright.deployment.int8 import calibration_inputs
from boxwright.deployment.quantizer import Quantizer
from boxwright.engine.runtime import onnxruntime


def peer_session(graph):
    """A peer's ONNX file, with the settings that ours run under."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores(), 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options)


def unchecked_int8(detector, pixels, folder):
    """What `export --int8` tries first. Seeded weights have no accuracy for it to check."""
    copy_model(detector.folder, folder)
    quantizer = Quantizer(detector.folder, calibration_inputs(detector, [pixels]))
    (folder / GRAPH).write_bytes(quantizer.graph())
    return load(folder)
