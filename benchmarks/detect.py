"""The embedded model beside torchvision's SSDlite320 and Ultralytics' nano model.

python benchmarks/detect.py

ULTRALYTICS_PYTHON names the Python of an environment that has `ultralytics`.
"""

import os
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
    remote,
    report,
    row,
)

from support import save  # isort: skip

import boxwright
from boxwright.core.model_folder import EMBEDDED
from boxwright.networks.build import build_network, inherit

ULTRALYTICS = """
import os, sys, tempfile
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=tempfile.mkdtemp())
import numpy, PIL.Image, torch, ultralytics
model, pixels = ultralytics.YOLO("yolo26n.yaml"), numpy.array(PIL.Image.open(sys.argv[1]))
for _ in sys.stdin:
    torch.set_num_threads(int(sys.argv[3]))
    model.predict(pixels, imgsz=int(sys.argv[2]), verbose=False)
    print("done", flush=True)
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
    for side in (640, 320) if "ULTRALYTICS_PYTHON" in os.environ else ():
        python, threads = os.environ["ULTRALYTICS_PYTHON"], torch.get_num_threads()
        with remote(python, "-c", ULTRALYTICS, photo, side, threads) as nano:
            contenders = {"Boxwright": lambda: ours(pixels), f"YOLO26n at {side} px": nano}
            report("The same", race(contenders, rounds=4, repeats=10))
    for count in (1, 80):
        names = ["cat", *map(str, range(1, count))]
        inherit(network := build_network(ours.info.spec, count), names, EMBEDDED)
        mine = boxwright.load(save(network.eval(), ours.info.spec, names, folder / str(count)))
        theirs = ssdlite(count)
        contenders = {
            "Boxwright": lambda mine=mine: mine(pixels),
            "torchvision SSDlite320": lambda theirs=theirs: run(theirs, pixels),
        }
        report(f"The same, with {count} class{'es' * (count > 1)}", race(contenders, 4, 15))


def main(folder):
    ours, peer = boxwright.load(), ssdlite(20)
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
    contenders = {"Boxwright": boxwright.load, "building SSDlite320": lambda: ssdlite(20)}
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
