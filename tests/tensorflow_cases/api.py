"""Runs the real TF Object Detection API, in an environment of its own (docs/tensorflow.md).

python api.py case CONFIG PHOTO          writes the variables and detections beside CONFIG
python api.py export CONFIG OUT          writes a checkpoint and a frozen graph to time
"""

import gzip
import json
import shutil
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import tensorflow as tf
from PIL import Image
from seeded import seeded_variable

command, config, other = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
keras = "_keras" in config.read_text()

# What the API still asks of libraries that have moved on, or that these models do not use.
np.int = int  # noqa: NPY001
for module in ("official", "tensorflow_io", "tensorflow.contrib", "apache_beam"):
    sys.modules[module] = MagicMock()
for module in ("matchers.bipartite_matcher", "models.ssd_efficientnet_bifpn_feature_extractor"):
    sys.modules[f"object_detection.{module}"] = MagicMock()
if not keras:
    from keras.src.legacy_tf_layers.normalization import BatchNormalization
    from tensorflow.python.layers import normalization

    normalization.BatchNormalization = BatchNormalization
    tf.compat.v1.disable_v2_behavior()

from google.protobuf import text_format  # noqa: E402
from object_detection.builders import model_builder  # noqa: E402
from object_detection.protos import pipeline_pb2  # noqa: E402

pipeline = text_format.Parse(config.read_text(), pipeline_pb2.TrainEvalPipelineConfig())
model = model_builder.build(pipeline.model, is_training=False)
OUTPUTS = ("detection_boxes", "detection_scores", "detection_classes", "num_detections")


def detect(pixels):
    image, shapes = model.preprocess(tf.cast(pixels, tf.float32))
    found = model.postprocess(model.predict(image, shapes), shapes)
    return [tf.identity(found[name], name) for name in OUTPUTS]


if keras:
    detect(np.zeros((1, 64, 64, 3), np.uint8))
    variables = {v.name[:-2]: v for v in model.variables}
    for name, variable in variables.items():
        variable.assign(seeded_variable(name, variable.shape.as_list()))

    def run(pixels):
        return [output.numpy() for output in detect(pixels)]
else:
    given = tf.compat.v1.placeholder(tf.uint8, (1, None, None, 3), "image_tensor")
    outputs, session = detect(given), tf.compat.v1.Session()
    variables = {v.name[:-2]: v for v in tf.compat.v1.global_variables()}
    session.run(
        [v.initializer for v in variables.values()],
        {
            v.initializer.inputs[1]: seeded_variable(name, v.shape.as_list())
            for name, v in variables.items()
        },
    )

    def run(pixels):
        return session.run(outputs, {given: pixels})


if command == "case":
    boxes, scores, classes, (count,) = run(np.asarray(Image.open(other))[None])
    case = {
        "variables": {name: v.shape.as_list() for name, v in variables.items()},
        "boxes": boxes[0, : int(count)].tolist(),
        "scores": scores[0, : int(count)].tolist(),
        "classes": (classes[0, : int(count)] + 1).astype(int).tolist(),
    }
    config.with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(case).encode(), mtime=0))
    print(config.name, count, scores[0, [0, int(count) - 1]], np.unique(case["classes"]))
else:
    other.mkdir(parents=True, exist_ok=True)
    shutil.copy(config, other / "pipeline.config")
    tf.compat.v1.train.Saver().save(session, str(other / "model.ckpt"), write_meta_graph=False)
    frozen = tf.compat.v1.graph_util.convert_variables_to_constants(
        session, session.graph_def, OUTPUTS
    )
    (other / "frozen_inference_graph.pb").write_bytes(frozen.SerializeToString())
