"""Edge Boxes and Fast DeepBox beside OpenCV's Edge Boxes, on the same edge maps.

python benchmarks/proposals.py

It needs VOC_IMAGES, and opencv-contrib-python-headless in place of opencv-python-headless.
"""

import cv2
import numpy as np
from timing import BOXWRIGHT, PHOTO, command, race, races, report, row, voc

import boxwright
from boxwright.core.boxes import from_xywh, iou
from boxwright.core.images import read_pixels
from boxwright.proposals.edge_boxes.search import search

TIMED = 60

data, ranker = voc("test500"), boxwright.load_proposer("fast-deepbox")
ours, peer = boxwright.load_proposer("edgeboxes"), cv2.ximgproc.createEdgeBoxes(maxBoxes=1000)
pictures = [read_pixels(sample.file) for sample in data.samples[:TIMED]]
maps = [ours.edges(pixels, ours.threads) for pixels in pictures]


def our_search(edge_map):
    return search(*edge_map, ours.spec, 1000, ours.threads)[0]


def peer_search(edge_map):
    boxes = np.array(peer.getBoundingBoxes(*edge_map)[0], float).reshape(-1, 4)
    return from_xywh(boxes) - 0.5  # it counts from 1, and its sides run through pixels' centres


contenders = {
    "Box search, edges given": lambda: list(map(our_search, maps)),
    "Edge Boxes with its edges": lambda: list(map(ours, pictures)),
    "Fast DeepBox with its edges and search": lambda: list(map(ranker, pictures)),
    "The same, streamed": lambda: list(ranker.stream(pictures)),
    "peer": lambda: list(map(peer_search, maps)),
}
list(ranker.stream(pictures[:8])), ranker(pictures[0])
seconds = {name: value / TIMED for name, value in race(contenders, rounds=2, warm=False).items()}
theirs = seconds.pop("peer")
races()
for name, value in seconds.items():
    report(name, {"Boxwright": value, "OpenCV's box search alone": theirs})
per_crop = boxwright.load_proposer("deepbox")
report("DeepBox, per crop", race({"Boxwright": lambda: per_crop(pictures[0])}, rounds=3))
report(
    "`boxwright propose` of one photo, cold", race({"": command(BOXWRIGHT, "propose", PHOTO)}, 3)
)

best = []
for sample in data:
    edge_map, truth = (
        ours.edges(read_pixels(sample.file), ours.threads),
        sample.boxes[~sample.difficult],
    )
    best.append(
        [iou(truth, find(edge_map)).max(axis=1, initial=0) for find in (our_search, peer_search)]
    )
for least in (0.5, 0.7):
    mine, theirs = (np.hstack(best) >= least).mean(axis=1)
    row(f"Recall of 1000 boxes at IoU {least}", f"{mine:.3f}", "OpenCV", f"{theirs:.3f}", "")
