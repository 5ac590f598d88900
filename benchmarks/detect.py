"""The embedded model beside torchvision's SSDlite320 and Ultralytics' nano model.

python benchmarks/detect.py

ULTRALYTICS_PYTHON names the Python of an environment that has `ultralytics`.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
import torchvision
from models import peer_session
from PIL import Image
from timing import (
    BOXWRIGHT,
    PHOTO,
    command,
    peak_megabytes,
    photos,
    race,
    races,
    report,
    row,
)

from support import save  # isort: skip

import boxwright
from boxwright.core.model_folder import EMBEDDED
from boxwright.networks.build import build_network, inherit

ULTRALYTICS = """
import os, tempfile
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=tempfile.mkdtemp())
import ultralytics
ultralytics.YOLO("yolo26n.yaml").export(format="onnx", imgsz=320, simplify=False)
"""


def ssdlite(classes):
    """With few boxes over the threshold, so that its post-processing is at its best."""
    return torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights=None,
        weights_backbone=None,
        num_classes=classes + 1,
        score_thresh=max(0.3, 1.5 / (classes + 1)),
    ).eval()


@torch.inference_mode()
def run(model, pixels):
    return model([torch.from_numpy(pixels).permute(2, 0, 1) / 255])


def one_picture(ours, peer, photo, folder):
    pixels = np.array(Image.open(photo))
    with warnings.catch_warnings(action="ignore"):
        example = ([torch.rand(3, 480, 640)],)
        torch.onnx.export(peer, example, folder / "peer.onnx", dynamo=False, input_names=["image"])
    exported = peer_session(folder / "peer.onnx")
    contenders = {
        "Boxwright": lambda: ours(pixels),
        "torchvision SSDlite320": lambda: run(peer, pixels),
        "its export on ONNX Runtime": lambda: exported.run(
            None, {"image": pixels.transpose(2, 0, 1) / np.float32(255)}
        ),
    }
    report("Decoded 640×480 picture to boxes", race(contenders, rounds=8, repeats=15))
    if python := os.environ.get("ULTRALYTICS_PYTHON"):
        subprocess.run([python, "-c", ULTRALYTICS], cwd=folder, check=True, capture_output=True)
        nano = peer_session(folder / "yolo26n.onnx")
        ready = {"images": np.random.default_rng(0).random((1, 3, 320, 320), np.float32)}
        contenders = {
            "Boxwright": lambda: ours(pixels),
            "YOLO26n at 320 px on ONNX Runtime, network alone": lambda: nano.run(None, ready),
        }
        report("The same", race(contenders, rounds=20, repeats=15))
    inherit(network := build_network(ours.info.spec, 1), ["cat"], EMBEDDED)
    mine = boxwright.load(save(network.eval(), ours.info.spec, ["cat"], folder / "one"))
    theirs = ssdlite(1)
    contenders = {
        "Boxwright": lambda: mine(pixels),
        "torchvision SSDlite320": lambda: run(theirs, pixels),
    }
    report("The same, with 1 class", race(contenders, 4, 15))


def main(folder):
    ours, peer = boxwright.load(), ssdlite(80)
    small, large = (
        photos(folder / "small", (640, 480), 1000),
        photos(folder / "large", (4000, 3000), 40),
    )
    races()
    one_picture(ours, peer, small[0], folder)
    for paths, size in ((large[:1], 12), (small, 0.3), (large, 12)):
        contenders = {
            "Boxwright": lambda paths=paths: list(ours.stream(paths)),
            "torchvision SSDlite320": lambda p=paths: [
                run(peer, np.array(Image.open(n))) for n in p
            ],
        }
        many = len(paths) > 1
        seconds = race(contenders, rounds=1 if many else 5, warm=not many)
        report(f"{len(paths)} JPEG file{'s' * many} of {size} MP, Python", seconds)
        if many:
            shell = command(BOXWRIGHT, "detect", paths[0].parent, "--json", folder / "found.jsonl")
            report(
                "The same from the shell, start included",
                seconds | race({"Boxwright": shell}, 1, warm=False),
            )
    contenders = {"Boxwright": boxwright.load, "building SSDlite320": lambda: ssdlite(80)}
    report("Loading, after the imports", race(contenders, rounds=5))
    contenders = {
        "Boxwright": command(BOXWRIGHT, "detect", PHOTO),
        "`import torchvision`": command(sys.executable, "-c", "import torchvision"),
    }
    report("`boxwright detect` of one photo, cold", race(contenders, rounds=5))
    row("Its peak memory", f"{peak_megabytes(BOXWRIGHT, 'detect', PHOTO):.0f} MB", "", "", "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
