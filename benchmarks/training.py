"""Time to accuracy: one minute of `ssd` beside ten of torchvision's SSDlite320.

python benchmarks/training.py [bccd|aquarium]

Both learn from the same pictures with the same augmentation. The peer starts from the same
ImageNet weights, with AdamW and a cosine schedule, and its ten minutes are all training steps.
"""

import json
import math
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import timm
import torch
import torchvision
from timing import BOXWRIGHT, DATA, command, row, table
from torchvision.models.detection import ssdlite
from torchvision_peers import as_tensor

import boxwright
from boxwright.core.presets import preset
from boxwright.networks.parts.copying import copy_first
from boxwright.training.batches import Batches
from boxwright.training.partition import partition

SCORED_ON = {"bccd": "test", "aquarium": "val"}
PEER_MINUTES = 10


def build_peer(classes):
    norm = partial(torch.nn.BatchNorm2d, momentum=0.03)
    body = torchvision.models.mobilenet_v3_large(norm_layer=norm)
    weights = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True).state_dict()
    copy_first(body.features, weights)
    extractor = ssdlite._mobilenet_extractor(body, 4, norm)
    anchors = ssdlite.DefaultBoxGenerator([[2, 3]] * 6, min_ratio=0.2, max_ratio=0.95)
    channels = [672, 960, 512, 256, 256, 128]
    head = ssdlite.SSDLiteHead(channels, anchors.num_anchors_per_location(), classes + 1, norm)
    options = {"head": head, "score_thresh": 0.001, "nms_thresh": 0.55, "topk_candidates": 300}
    return ssdlite.SSD(extractor, anchors, (320, 320), classes + 1, **options)


def train_peer(data):
    torch.manual_seed(0)
    model = build_peer(len(data.classes)).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    batches, began, step = Batches(data, preset("ssd"), 0), time.monotonic(), 0
    while (progress := (time.monotonic() - began) / (60 * PEER_MINUTES)) < 1:
        optimizer.param_groups[0]["lr"] = (
            1e-3 * min(1, (step + 1) / 50) * (1 + math.cos(math.pi * progress))
        )
        images, targets, _ = batches.make(step, progress)
        wanted = [{"boxes": target.boxes, "labels": target.classes + 1} for target in targets]
        sum(model(list(images / 255), wanted).values()).backward()
        optimizer.step()
        optimizer.zero_grad()
        step += 1
    return model.eval()


@torch.no_grad()
def score_peer(model, data, split, path):
    with path.open("w") as file:
        for sample in data.split(split):
            (found,) = model([as_tensor(sample.path)])
            rows = zip(*(found[key].tolist() for key in ("boxes", "labels", "scores")), strict=True)
            boxes = [{"box": b, "label": data.classes[n - 1], "score": s} for b, n, s in rows]
            print(json.dumps({"image": sample.file, "detections": boxes}), file=file)
    return boxwright.evaluate(None, data, split=split, detections=path)


def compare(name, folder):
    data, split = boxwright.Dataset.open(DATA / name), SCORED_ON[name]

    def show(model, time, result):
        row(f"{name}, {split}", model, time, f"{result.ap:.3f}", f"{result.ap50:.3f}")

    for start, options in (("embedded", ()), ("ImageNet", ("--weights", "imagenet"))):
        command(
            BOXWRIGHT, "train", data.source, "--out", folder / start, "--minutes", 1, *options
        )()
        final = boxwright.load(folder / start / "checkpoint")  # not weights picked on a split
        show(
            f"`ssd` from {start} weights",
            "1 min, whole command",
            boxwright.evaluate(final, data, split=split),
        )
    peer = train_peer(partition(data, None).training)
    show(
        "torchvision SSDlite320",
        f"{PEER_MINUTES} min",
        score_peer(peer, data, split, folder / "peer.jsonl"),
    )


if __name__ == "__main__":
    table("Data", "Model", "Time", "AP", "AP50")
    for data_set in sys.argv[1:] or SCORED_ON:
        with tempfile.TemporaryDirectory() as scratch:
            compare(data_set, Path(scratch))
