"""Write the embedded model's labels: VOC 2007, and COCO's pictures under VOC's class names.

python recipes/ssd_voc_data.py VOC.json VOC_PICTURES COCO.json COCO_PICTURES OUT
"""

import json
import random
import sys
from pathlib import Path

from boxwright import Dataset

VALIDATION = 200  # VOC pictures
IN_VOC = {
    "airplane": "aeroplane",
    "couch": "sofa",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "tv": "tvmonitor",
}


def write(path, classes, members):
    """`members` are pairs of a sample and the names of its set's classes."""
    images, boxes = [], []
    for number, (sample, names) in enumerate(members, start=1):
        size = {"width": sample.width, "height": sample.height}
        images.append({"id": number, "file_name": str(sample.path.resolve()), **size})
        for index, (x1, y1, x2, y2) in enumerate(sample.boxes.tolist()):
            name = names[sample.classes[index]]
            if (name := IN_VOC.get(name, name)) in classes:
                boxes.append(
                    {
                        "id": len(boxes) + 1,
                        "image_id": number,
                        "category_id": classes.index(name) + 1,
                        "bbox": [x1, y1, x2 - x1, y2 - y1],
                        "iscrowd": int(sample.crowd[index]),
                        "difficult": int(sample.difficult[index]),
                    }
                )
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, start=1)]
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))


def main(voc_labels, voc_pictures, coco_labels, coco_pictures, out):
    voc = Dataset.open(voc_labels, images=voc_pictures)
    coco = Dataset.open(coco_labels, images=coco_pictures)
    members = [(sample, voc.classes) for sample in voc]
    random.Random(0).shuffle(members)
    members += [(sample, coco.classes) for sample in coco]
    out.mkdir(parents=True, exist_ok=True)
    write(out / "val.json", voc.classes, members[:VALIDATION])
    write(out / "train.json", voc.classes, members[VALIDATION:])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
