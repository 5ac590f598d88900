"""What decoding a large JPEG file at a reduced scale does to its detections.

python benchmarks/large_jpeg.py
"""

import io

import numpy as np
from PIL import Image
from timing import DATA, row, table

import boxwright
from boxwright.core.boxes import iou
from boxwright.core.images import read_pixels

detector, overlaps, gaps = boxwright.load(), [], []
for path in sorted((DATA / "voc100/images").iterdir())[:60]:
    picture, file = Image.open(path), io.BytesIO()
    picture.resize((8 * picture.width, 8 * picture.height)).save(file, "JPEG", quality=90)
    whole, reduced = detector(read_pixels(file.getvalue())), detector(file.getvalue(), score=0)
    overlap = iou(whole.boxes, reduced.boxes) * np.equal.outer(
        np.array(whole.labels, str), reduced.labels
    )
    overlaps += overlap.max(axis=1).tolist()
    gaps += np.abs(whole.scores - reduced.scores[overlap.argmax(axis=1)]).tolist()
table(
    "Detections",
    "IoU with the full decode: median",
    "5th percentile",
    "Score change: median",
    "95th percentile",
)
row(
    len(gaps),
    *(f"{n:.3f}" for n in (*np.percentile(overlaps, [50, 5]), *np.percentile(gaps, [50, 95]))),
)
