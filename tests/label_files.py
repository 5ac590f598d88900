"""Writing tiny label files, and comparing what is read from them."""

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
