"""Writing tiny label files, and comparing what is read from them."""

import json

from PIL import Image


def boxes_by_picture(data):
    return {
        s.path.name: sorted(
            (data.classes[c], *b) for c, b in zip(s.classes, s.boxes.round().tolist(), strict=True)
        )
        for s in data
    }


def picture(path, size=(100, 50)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size).save(path)


def text(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())


def voc_xml(*objects, filename="stale.jpg"):
    parts = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for name, x1, y1, x2, y2 in objects
    )
    return f"<annotation><filename>{filename}</filename>{parts}</annotation>"


def folder_of(root, files):
    """Write a data set. None stands for a 100×50 picture, and a list or a dict for JSON."""
    for name, content in files.items():
        if content is None or isinstance(content, tuple):
            picture(root / name, content or (100, 50))
        elif isinstance(content, bytes):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
        else:
            text(root / name, content if isinstance(content, str) else json.dumps(content))
    return root


def coco_json(*notes, names=("a.jpg",)):
    """One class, cat. A note is for the first picture unless it says otherwise."""
    return {
        "images": [
            {"id": n, "file_name": name, "width": 100, "height": 50} for n, name in enumerate(names)
        ],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 0, "category_id": 1} | note for note in notes],
    }


def problems_of(data):
    return "\n".join(map(str, data.problems))
