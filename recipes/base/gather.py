"""Gather the base model's training sets, one COCO file each.

python recipes/base/gather.py DATA SOURCES OUT

DATA is the folder of the tests' data, with the label files in `large/`. SOURCES holds a checkout
of each repository that `large/domains.tsv` and `EVERYDAY` name, as OWNER/NAME.
"""

import csv
import gzip
import json
import random
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from boxwright import Dataset
from boxwright.core.classes import COCO_NAME_OF_VOC
from boxwright.core.images import is_picture, read_pixels
from boxwright.data.checks import check_pictures
from boxwright.evaluation.trained_on import identify

EVERYDAY = {
    "voc07_train": "back2-thebasic/VOC-Datasets/VOC-Datasets/voc2007",
    "coco_people": "minto5z/coco_yolo/coco/images",
    "coco_train6k": "nsimsiri/Image-Captioning/data",
}
NEVER_TRAINED_ON = ("suite", "bccd", "aquarium", "raccoon", "voc100", "coco300")
HELD_OUT = {"voc07_train": 250, "coco_people": 100, "coco_train6k": 150}
TEACHER_SCORE = 0.85
NEAR_COPY = 0.92  # the correlation of two thumbnails
SAME_SCENE = 0.97
MOST_OF_A_SCENE = 3  # its objects may have moved
MOST_PICTURES = 1000  # from one set
LONGEST = 800  # a larger picture is saved again at this size, so that it decodes quickly

# What the notes in domains.tsv call for.
LEFT_OUT = {"ships at sea"}  # two exports with different classes, partly of unknown origin
FOLDERS = {"parked street cars": "data/train"}
RENAMED = {"varroa mites bees": {"Varroa": "varroa_mite"}}


def thumbnail(file):
    """A vector whose product with another is the two pictures' correlation."""
    with Image.open(file) as image:
        image.draft("L", (48, 48))
        grey = ImageOps.exif_transpose(image).convert("L").resize((24, 24), Image.Resampling.BOX)
    values = np.asarray(grey, np.float32)
    values = values - values.mean()
    return values.ravel() / (np.linalg.norm(values) + 1e-6)


def test_thumbnails(data, sources):
    """Of every picture that a figure is measured on, and of its mirror image."""
    files = [p for name in NEVER_TRAINED_ON for p in (data / name).rglob("*") if is_picture(p)]
    voc = Dataset.open(data / "large/voc07_test500.json", sources / EVERYDAY["voc07_train"])
    small = np.array([thumbnail(file) for file in [*files, *(s.file for s in voc)]])
    return np.concatenate([small, small.reshape(-1, 24, 24)[:, :, ::-1].reshape(small.shape)])


def distinct(samples, tests, most):
    """In random order, less near-copies of test pictures and of each other."""
    kept, seen, copies = [], np.empty((most, 24 * 24), np.float32), 0
    for sample in random.Random(0).sample(samples, len(samples)):
        small = thumbnail(sample.file)
        if (tests @ small).max() > NEAR_COPY:
            copies += 1
        elif ((seen[: len(kept)] @ small) > SAME_SCENE).sum() < MOST_OF_A_SCENE:
            seen[len(kept)] = small
            kept.append(sample)
            if len(kept) == most:
                break
    print(f"  {len(kept)} of {len(samples)} kept; {copies} were like a test picture", flush=True)
    return kept


def objects_of(sample, classes):
    pairs = zip(sample.classes[~sample.crowd], sample.boxes[~sample.crowd].tolist(), strict=True)
    return [(classes[number], box) for number, box in pairs]


def write(path, classes, members):
    """`members` are pairs of a sample and its objects, each a name and a box."""
    images, boxes = [], []
    for number, (sample, objects) in enumerate(members):
        file, zoom = sample.path, min(1, LONGEST / max(sample.width, sample.height))
        width, height = round(zoom * sample.width), round(zoom * sample.height)
        if zoom < 1:
            file = path.with_name("reduced") / f"{path.stem}-{number}.jpg"
            picture = Image.fromarray(read_pixels(sample.file))
            picture.resize((width, height), reducing_gap=1.5).save(file, quality=92)
        image = {"id": number, "file_name": str(file), "width": width, "height": height}
        images.append(image | {"digest": identify(sample, decode=False).digest.hex()})
        for name, (x1, y1, x2, y2) in objects:
            box = [round(zoom * value, 1) for value in (x1, y1, x2 - x1, y2 - y1)]
            label = {"image_id": number, "category_id": classes.index(name), "bbox": box}
            boxes.append({"id": len(boxes), **label})
    categories = [{"id": number, "name": name} for number, name in enumerate(classes)]
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))


def everyday(data, sources, tests, out):
    """VOC and COCO as one set with COCO's classes."""
    taught = defaultdict(list)
    with gzip.open(Path(__file__).with_name("voc_taught.csv.gz"), "rt") as file:
        for picture, name, score, *box in list(csv.reader(file))[1:]:
            if float(score) >= TEACHER_SCORE:
                taught[picture].append((name, list(map(float, box))))
    training, held = [], []
    for name, folder in EVERYDAY.items():
        print(name)
        part = Dataset.open(data / "large" / f"{name}.json", sources / folder)
        classes = [COCO_NAME_OF_VOC.get(label, label) for label in part.classes]
        members = [
            (sample, objects_of(sample, classes) + taught[sample.path.name])
            for sample in distinct(list(part), tests, len(part))
        ]
        held += members[: HELD_OUT[name]]
        training += members[HELD_OUT[name] :]
    write(out / "everyday.json", classes, training)
    write(out / "held_out.json", classes, held)


def domain(row, sources, tests, out):
    topic = row["topic"]
    print(topic)
    part = Dataset.open(
        sources / row["repo"] / FOLDERS.get(topic, row["folder"]),
        format=row["format"].removesuffix("-polygons"),
        rename=RENAMED.get(topic),
    )
    # Roboflow's augmented copies share the name before ".rf.". A picture without boxes is often
    # one that nobody labelled.
    originals = {s.path.name.partition(".rf.")[0]: s for s in part if len(s.boxes)}
    sound = check_pictures(part.having(originals.values()), decode=False)
    kept = distinct(list(sound), tests, MOST_PICTURES)
    members = [(s, [o for o in objects_of(s, part.classes) if o[0] != "DontCare"]) for s in kept]
    classes = sorted({name for _, objects in members for name, _ in objects})
    write(out / "domains" / f"{topic.replace(' ', '-')}.json", classes, members)


def main(data, sources, out):
    for folder in (out / "reduced", out / "domains" / "reduced"):
        folder.mkdir(parents=True, exist_ok=True)
    tests = test_thumbnails(data, sources)
    everyday(data, sources, tests, out)
    with (data / "large" / "domains.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["topic"] not in LEFT_OUT:
                domain(row, sources, tests, out)


if __name__ == "__main__":
    main(*(Path(name).resolve() for name in sys.argv[1:]))
