"""AP50 on 4000×3000 mosaics of VOC pictures, tiled, beside the same pictures one by one.

python benchmarks/tiles.py [train]

It needs VOC_IMAGES. Each picture fills a 500×375 cell, and the grid is not the tiles' own.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import row, table, voc

import boxwright

SHEETS, CELL = 3, np.array([500, 375])

data, detector = voc(sys.argv[1] if sys.argv[1:] else "test500"), boxwright.load("ssd-voc")
data = data.having([s for s in data if (s.width, s.height) == tuple(CELL)][: 64 * SHEETS])
table("Pictures", "AP50")
row(f"{len(data)}, one by one", f"{boxwright.evaluate(detector, data, split='all').ap50:.3f}")
with tempfile.TemporaryDirectory() as scratch:
    for number in range(SHEETS):
        sheet, shapes = Image.new("RGB", (4000, 3000)), []
        for cell, sample in enumerate(data.samples[64 * number :][:64]):
            corner = CELL * (cell % 8, cell // 8)
            sheet.paste(Image.open(sample.path), corner.tolist())
            for label, box in zip(sample.classes, sample.boxes.reshape(-1, 2, 2), strict=True):
                shapes.append({"label": data.classes[label], "points": (box + corner).tolist()})
        sheet.save(Path(scratch, f"{number}.bmp"))
        Path(scratch, f"{number}.json").write_text(json.dumps({"shapes": shapes}))
    for tile in (0, 400, 512, 640):
        result = boxwright.evaluate(detector, scratch, tile=tile)
        row(f"As mosaics, `--tile {tile}`", f"{result.ap50:.3f}")
