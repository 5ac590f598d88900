"""Train the edge detector that Edge Boxes searches, on the Berkeley segmentations (BSDS500).

python recipes/edges.py BSDS500/data OUT

It learns from the train and val pictures. The result is OUT/model.onnx: 1×3×H×W RGB from 0 to
255 goes in as `image`, and `edges` is the H×W share of people who would draw a boundary there.
"""

import sys
import warnings
from pathlib import Path

import cv2
import numpy as np
import scipy.io
import torch
from torch import nn
from torch.nn import functional

from boxwright.core.images import read_pixels
from boxwright.core.specs import MobileNetSpec
from boxwright.networks.extractors import build_extractor
from boxwright.networks.parts.layers import conv_norm
from boxwright.training.kernels import FastKernels, has_bfloat16
from boxwright.training.learner import rate_at

STEPS, BATCH, CROP = 4000, 6, 192
LAYERS = ("block1", "block3", "block6", "block12")  # strides 2, 4, 8 and 16
WIDTHS = (16, 16, 32, 48)
LINE_WIDTH = 1.3  # people place one boundary a pixel or two apart


class EdgeNet(nn.Module):
    """Coarse maps say which contours matter, and fine ones say where they run."""

    def __init__(self):
        super().__init__()
        self.extractor = build_extractor(MobileNetSpec(LAYERS), (CROP, CROP), "imagenet")
        channels = self.extractor.channels
        self.laterals = nn.ModuleList(map(conv_norm, channels, WIDTHS, [1] * 4))
        self.blends = nn.ModuleList(map(conv_norm, WIDTHS, (16, *WIDTHS), [3] * 4))
        self.logits = nn.Conv2d(16, 4, 3, padding=1)  # one for each pixel of a cell
        nn.init.constant_(self.logits.bias, -3)

    def forward(self, image):
        mean, std = (
            255 * torch.tensor(v).view(3, 1, 1) for v in (self.extractor.mean, self.extractor.std)
        )
        maps, above = self.extractor((image - mean) / std), None
        for level in reversed(range(len(maps))):
            features = self.laterals[level](maps[level])
            if above is not None:
                features = features + functional.interpolate(above, size=features.shape[2:])
            above = self.blends[level](features.relu()).relu()
        logits = functional.pixel_shuffle(self.logits(above).float(), 2)
        return logits[:, 0, : image.shape[2], : image.shape[3]]


class Exported(EdgeNet):
    def forward(self, image):
        return super().forward(image)[0].sigmoid()


def examples(root):
    """Each picture, with every person's distance from each pixel to their nearest boundary."""
    for split in ("train", "val"):
        for path in sorted((root / "images" / split).glob("*.jpg")):
            people = scipy.io.loadmat(root / "groundTruth" / split / f"{path.stem}.mat")
            distances = [
                cv2.distanceTransform(1 - person["Boundaries"][0, 0], cv2.DIST_L2, 5)
                for person in people["groundTruth"][0]
            ]
            yield read_pixels(path), distances


def view(pixels, distances, rng):
    """A random turn, zoom, mirror and tint. Lines are drawn after the zoom, so keep their width."""
    zoom, angle = 2 ** rng.uniform(-0.6, 0.4), rng.normal(0, 12)
    centre = rng.uniform(0.25, 0.75, 2) * pixels.shape[1::-1]
    warp = cv2.getRotationMatrix2D(tuple(centre), angle, zoom)
    warp[:, 2] += CROP / 2 - centre
    if rng.random() < 0.5:
        warp[0] = [0, 0, CROP - 1] - warp[0]

    def warped(image):
        return cv2.warpAffine(image, warp, (CROP, CROP), borderMode=cv2.BORDER_REFLECT_101)

    lines = np.mean([np.exp(-0.5 * (warped(d) * zoom / LINE_WIDTH) ** 2) for d in distances], 0)
    tint = (rng.uniform(0.7, 1.2) * rng.uniform(0.9, 1.1, 3)).astype(np.float32)
    return np.minimum(warped(pixels) * tint, 255), lines


def main(root, out):
    torch.manual_seed(0)
    rng, data = np.random.default_rng(0), list(examples(root))
    network = EdgeNet().to(memory_format=torch.channels_last)
    network.extractor.eval()
    for name, weight in network.extractor.named_parameters():
        weight.requires_grad_(name.startswith(("blocks.block11.", "blocks.block12.")))
    optimizer = torch.optim.AdamW(
        [
            {"params": [p for p in part.parameters() if p.requires_grad], "full_rate": rate}
            for part in network.children()
            for rate in [3e-4 if part is network.extractor else 6e-3]
        ],
        fused=True,
    )
    running = 0.0
    for step in range(STEPS):
        views = [view(*data[index], rng) for index in rng.integers(len(data), size=BATCH)]
        images, lines = (torch.tensor(np.stack(part)).float() for part in zip(*views, strict=True))
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16()), FastKernels():
            logits = network(images.permute(0, 3, 1, 2))
        loss = functional.binary_cross_entropy_with_logits(logits, lines)
        loss.backward()
        for group in optimizer.param_groups:
            group["lr"] = group["full_rate"] * rate_at(step / STEPS)
        optimizer.step()
        optimizer.zero_grad()
        running += (loss.item() - running) / min(step + 1, 100)
        if step % 200 == 0:
            print(f"step {step}  loss {running:.4f}", flush=True)

    exported = Exported().eval()
    exported.load_state_dict(network.state_dict())
    out.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            exported,
            (torch.zeros(1, 3, CROP, CROP),),
            out / "model.onnx",
            dynamo=False,
            opset_version=17,
            input_names=["image"],
            output_names=["edges"],
            dynamic_axes={"image": {2: "height", 3: "width"}, "edges": {0: "rows", 1: "columns"}},
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
