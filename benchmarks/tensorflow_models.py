"""Imported TF Object Detection API models beside TensorFlow itself, with oneDNN on.

python benchmarks/tensorflow_models.py

TENSORFLOW_PYTHON names the Python of an environment that has the API (docs/tensorflow.md).
Both run the same frozen graph: a stock config with seeded weights.
"""

import os
import sys
import tempfile
from pathlib import Path

from models import unchecked_int8
from PIL import Image
from timing import BOXWRIGHT, DATA, PHOTO, ROOT, command, race, races, remote, report

import boxwright
from boxwright.core.images import read_pixels

PEER = """
import os, sys
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
import numpy, PIL.Image, tensorflow.compat.v1 as tf
tf.disable_eager_execution()
tf.import_graph_def(tf.GraphDef.FromString(open(sys.argv[1], "rb").read()), name="")
session, pixels = tf.Session(), numpy.array(PIL.Image.open(sys.argv[2]))[None]
outputs = [f"detection_{name}:0" for name in ("boxes", "scores", "classes")]
for _ in sys.argv[3:] or sys.stdin:
    session.run(outputs, {"image_tensor:0": pixels})
    print("done", flush=True)
"""
CONFIGS = {
    "Faster R-CNN ResNet-50": "formats/tfod_configs/tf1/faster_rcnn_resnet50_coco.config",
    "SSD MobileNet-v2, 90 classes": "formats/tfod_configs/tf1/ssd_mobilenet_v2_coco.config",
    "SSD MobileNet-v1, 1 class": "raccoon/training/ssd_mobilenet_v1_pets.config",
}


def compare(name, config, folder):
    python, photo = os.environ["TENSORFLOW_PYTHON"], folder / "photo.png"
    Image.open(PHOTO).resize((800, 600)).save(photo)
    command(python, ROOT / "tests/tensorflow_cases/api.py", "export", config, folder)()
    graph, pixels = folder / "frozen_inference_graph.pb", read_pixels(photo)
    ours, slow = boxwright.import_model(graph, folder / "model"), "R-CNN" in name
    contenders = {"Boxwright": lambda: ours(pixels, score=0)}
    if slow:
        quantized = unchecked_int8(ours, pixels, folder / "int8")
        contenders["INT8"] = lambda: quantized(pixels, score=0)
    with remote(python, "-c", PEER, graph, photo) as peer:
        seconds = race(contenders | {"TensorFlow": peer}, rounds=4, repeats=1 if slow else 15)
    int8 = seconds.pop("INT8", None)
    report(name, seconds)
    if int8:
        report("The same in INT8", seconds | {"Boxwright": int8})
    contenders = {
        "Boxwright": command(BOXWRIGHT, "detect", photo, "--model", ours.folder),
        "TensorFlow": command(python, "-c", PEER, graph, photo, "once"),
    }
    report("From start to its first result", race(contenders, rounds=1))


if __name__ == "__main__":
    races()
    for title, path in CONFIGS.items():
        if all(word in title for word in sys.argv[1:]):
            with tempfile.TemporaryDirectory() as scratch:
                compare(title, DATA / path, Path(scratch))
