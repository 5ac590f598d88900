"""Peak memory on an input and on ten times as much. Linux only; it needs VOC_IMAGES.

python benchmarks/memory.py
"""

import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image
from timing import BOXWRIGHT, PHOTO, peak_megabytes, photos, row, table, voc


def folder(place, count):
    return ["detect", photos(place, (320, 240), count)[0].parent, "--json", place / "found.jsonl"]


def video(place, count):
    pixels = np.array(Image.open(PHOTO).resize((320, 240)))
    with av.open(f"{place}.mp4", "w") as container:
        track = container.add_stream("libx264", 25, {"preset": "ultrafast"}, width=320, height=240)
        for number in range(count):
            container.mux(
                track.encode(av.VideoFrame.from_ndarray(np.roll(pixels, number, 1), "rgb24"))
            )
        container.mux(track.encode())
    return ["detect", f"{place}.mp4", "--json", place / "found.jsonl", "--draw", place]


def training(*options):
    def arguments(place, count):
        data = voc("train")
        data.having(data.samples[:count]).save(place / "data", "coco")
        data.having(data.samples[-20:]).save(place / "val", "coco")
        return ["train", place / "data", "--val", place / "val", "--out", place / "model", *options]

    return arguments


table("Command", "Input", "Peak", "With ten times as much")
for title, arguments, count, unit in (
    ("`detect` of a folder", folder, 1000, "pictures"),
    ("`detect --draw` of a video", video, 500, "frames"),
    ("`train`, one epoch", training("--epochs", 1), 400, "pictures"),
    (
        "`train --model fast-deepbox`, one epoch",
        training("--model", "fast-deepbox", "--epochs", 1),
        100,
        "pictures",
    ),
):
    with tempfile.TemporaryDirectory() as scratch:
        peaks = [
            peak_megabytes(BOXWRIGHT, *arguments(Path(scratch, str(n)), n))
            for n in (count, 10 * count)
        ]
    row(title, f"{count} {unit}", *(f"{peak:.0f} MB" for peak in peaks))
