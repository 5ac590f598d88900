"""The embedded model beside torchvision's SSDlite320: warm latency, folders, and a cold start.

python benchmarks/embedded.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image
from timing import ROOT, command, peak_megabytes, race, report

import boxwright

PHOTO = ROOT / "examples" / "cat.jpg"


def fair_peer():
    """20 classes, and few boxes over the threshold, so that its post-processing is at its best."""
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights=None, weights_backbone=None, num_classes=21, score_thresh=0.3
    ).eval()

    @torch.inference_mode()
    def detect(pixels):
        return model([torch.from_numpy(pixels).permute(2, 0, 1) / 255])

    return detect


def main():
    ours, peer = boxwright.load(), fair_peer()
    pixels = np.array(Image.open(PHOTO).resize((640, 480)))
    contenders = {"Boxwright": lambda: ours(pixels), "torchvision": lambda: peer(pixels)}
    report("Decoded 640×480 picture to boxes", race(contenders, rounds=10, repeats=20))

    for size, count in (((640, 480), 100), ((4000, 3000), 12)):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, "photo.jpg")] * count
            grain = np.random.default_rng(0).integers(-6, 7, (size[1], size[0], 1))
            photo = np.clip(np.array(Image.open(PHOTO).resize(size)) + grain, 0, 255)
            Image.fromarray(photo.astype(np.uint8)).save(paths[0], quality=90)
            contenders = {
                "Boxwright": lambda paths=paths: list(ours.stream(paths)),
                "torchvision": lambda paths=paths: [peer(np.array(Image.open(p))) for p in paths],
            }
            report(f"{count} JPEG files of {size[0]}×{size[1]}", race(contenders, rounds=3))

    detect = (Path(sys.executable).with_name("boxwright"), "detect", PHOTO)
    contenders = {
        "boxwright detect": command(*detect),
        'python -c "import torchvision"': command(sys.executable, "-c", "import torchvision"),
    }
    report("From a cold start", race(contenders, rounds=7))
    print(f"  peak memory of boxwright detect: {peak_megabytes(*detect):.0f} MB")


if __name__ == "__main__":
    main()
