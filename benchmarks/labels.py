"""Opening, scoring and converting large label files, beside pycocotools.

python benchmarks/labels.py
"""

import json
import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
from timing import BOXWRIGHT, command, peak_megabytes, race, races, report, row

OPEN = "import sys, boxwright; boxwright.Dataset.open(sys.argv[1])"
PEER_OPEN = "import sys, pycocotools.coco; truth = pycocotools.coco.COCO(sys.argv[1])"
PEER_SCORE = f"""{PEER_OPEN}
from pycocotools.cocoeval import COCOeval
scorer = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
scorer.evaluate(), scorer.accumulate(), scorer.summarize()
"""


def write_labels(path, pictures, classes):
    """Boxes alone: the masks in COCO's own files would only slow the peer down."""
    rng, boxes = np.random.default_rng(0), pictures * 15 // 2
    corners = rng.uniform((0, 0, 5, 5), (400, 300, 200, 150), (boxes, 4)).round(2).tolist()
    owners, labels = rng.integers(1, (pictures + 1, classes + 1), (boxes, 2)).T.tolist()
    notes = [
        {"id": n, "image_id": image, "category_id": label, "bbox": box, "iscrowd": 0}
        | {"area": round(box[2] * box[3], 2)}
        for n, image, label, box in zip(count(1), owners, labels, corners)
    ]
    images = [
        {"id": n, "file_name": f"{n:012}.jpg", "width": 640, "height": 480}
        for n in range(1, pictures + 1)
    ]
    categories = [{"id": n, "name": f"class {n}"} for n in range(1, classes + 1)]
    path.write_text(
        json.dumps({"info": {}, "images": images, "categories": categories, "annotations": notes})
    )
    return notes


def main(folder):
    labels, found, python = folder / "labels.json", folder / "found.json", (sys.executable, "-c")
    write_labels(labels, 120_000, 80)
    races()
    ours, peer = (*python, OPEN, labels), (*python, PEER_OPEN, labels)
    contenders = {"Boxwright": command(*ours), "pycocotools": command(*peer)}
    report("Open 120,000 pictures, 900,000 boxes", race(contenders, rounds=3, warm=False))
    mine, theirs = peak_megabytes(*ours), peak_megabytes(*peer)
    row(
        "Its peak memory",
        f"{mine:.0f} MB",
        "pycocotools",
        f"{theirs:.0f} MB",
        f"**{theirs / mine:.2f}×**",
    )

    for pictures, classes in ((1, 1), (1000, 1), (1000, 80)):
        notes, rng = write_labels(labels, pictures, classes), np.random.default_rng(1)
        results = [
            {"image_id": n["image_id"], "category_id": n["category_id"], "score": rng.random()}
            | {"bbox": (n["bbox"] * rng.uniform(0.8, 1.2, 4)).round(2).tolist()}
            for n in notes * 10
        ]
        found.write_text(json.dumps(results))
        contenders = {
            "Boxwright": command(BOXWRIGHT, "eval", labels, "--detections", found),
            "pycocotools": command(*python, PEER_SCORE, labels, found),
        }
        title = f"`eval`: pictures {pictures}, classes {classes}, 75 detections each"
        report(title, race(contenders, rounds=1, warm=False))
    for to in ("coco", "voc", "yolo"):
        convert = command(
            BOXWRIGHT, "data", "convert", labels, "--to", to, "--out", folder / to, "--no-pictures"
        )
        report(
            f"`data convert` of 1000 pictures' labels to {to}", race({"": convert}, 1, warm=False)
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
