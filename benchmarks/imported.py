"""Imported detectors beside torchvision and its own ONNX export: with the same weights.

python benchmarks/imported.py [ARCHITECTURE...]
"""

import sys
import tempfile
import warnings
from pathlib import Path

import torch
from models import peer_session, unchecked_int8
from PIL import Image
from timing import PHOTO, peak_megabytes, race, races, report, row
from torchvision_peers import as_tensor, seeded

import boxwright
from boxwright.core.images import read_pixels

OURS = "import boxwright, sys; d = boxwright.load(sys.argv[1]); [d(sys.argv[2]) for _ in range(3)]"
THEIRS = """
import sys, numpy, torch, torchvision, PIL.Image
build = getattr(torchvision.models.detection, sys.argv[1])
model = build(weights=None, weights_backbone=None, num_classes=91).eval()
model.load_state_dict(torch.load(sys.argv[2]))
image = torch.from_numpy(numpy.array(PIL.Image.open(sys.argv[3]))).permute(2, 0, 1) / 255
with torch.inference_mode():
    [model([image]) for _ in range(3)]
"""


@torch.no_grad()
def compare(arch, folder):
    photo, weights, graph = folder / "photo.png", folder / "weights.pth", folder / "peer.onnx"
    Image.open(PHOTO).resize((640, 480)).save(photo)
    model = seeded(arch, [photo], classes=91)
    torch.save(model.state_dict(), weights)
    ours = boxwright.import_model(weights, folder / "model", arch=arch)
    pixels, image = read_pixels(photo), as_tensor(photo)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, ([image],), graph, dynamo=False, input_names=["image"])
    exported = peer_session(graph)
    quantized = unchecked_int8(ours, pixels, folder / "int8")
    contenders = {
        "Boxwright": lambda: ours(pixels, score=0),
        "torchvision": lambda: model([image]),
        "torchvision's export on ONNX Runtime": lambda: exported.run(
            None, {"image": image.numpy()}
        ),
    }
    seconds = race(contenders | {"INT8": lambda: quantized(pixels, score=0)}, rounds=5)
    int8 = seconds.pop("INT8")
    report(f"{arch}, float32", seconds)
    report(f"{arch}, INT8", seconds | {"Boxwright": int8})
    mine = peak_megabytes(sys.executable, "-c", OURS, ours.folder, photo)
    theirs = peak_megabytes(sys.executable, "-c", THEIRS, arch, weights, photo)
    row(f"{arch}, peak memory", f"{mine:.0f} MB", "torchvision", f"{theirs:.0f} MB", "")


if __name__ == "__main__":
    races()
    for name in sys.argv[1:] or ["fasterrcnn_resnet50_fpn", "ssd300_vgg16"]:
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, Path(scratch))
