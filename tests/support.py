"""Small data sets and comparisons that several test modules use."""

import io
import json
import logging
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageDraw

from boxwright.cli import main
from boxwright.core.images import read_pixels
from boxwright.core.model_folder import ModelInfo, write_model
from boxwright.engine.preprocess import prepare
from boxwright.networks.export import export_graph, export_weights
from boxwright.networks.parts.losses import Target
from boxwright.networks.parts.nms import Limits

ROOT = Path(__file__).parents[1]
DEMO_PHOTO = ROOT / "examples" / "cat.jpg"


def cli(*arguments, cwd=None):
    words = [sys.executable, "-m", "boxwright", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, cwd=cwd, timeout=600)


def command(*arguments):
    """As `cli`, in this process, which is far quicker."""
    words, out, err = ["boxwright", *map(str, arguments)], io.StringIO(), io.StringIO()
    log, status = logging.getLogger("boxwright"), 0
    level = log.level
    with (
        mock.patch.object(sys, "argv", words),
        mock.patch.multiple(log, handlers=[], propagate=True),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        finally:
            log.setLevel(level)
    return subprocess.CompletedProcess(words, status, out.getvalue(), err.getvalue())


def contents(folder):
    """Every file below `folder`, with its bytes."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_shapes(folder, count=12, names=("disc", "square"), seed=0):
    """A COCO data set of red discs and blue squares on noise. The last picture is empty."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for number in range(count):
        image = Image.fromarray(rng.integers(100, 156, (96, 128, 3), np.uint8))
        pen = ImageDraw.Draw(image)
        for label in range(2 if number < count - 1 else 0):
            side = int(rng.integers(24, 44))
            x, y = (
                int(rng.integers(64 - side)) + 64 * ((label + number) % 2),
                int(rng.integers(96 - side)),
            )
            shape = pen.rectangle if label else pen.ellipse
            shape((x, y, x + side - 1, y + side - 1), fill="blue" if label else "red")
            annotations.append(
                {"image_id": number, "category_id": label, "bbox": [x, y, side, side]}
            )
        image.save(folder / f"{number:03}.png")
        images.append({"id": number, "file_name": f"{number:03}.png", "width": 128, "height": 96})
    categories = [{"id": label, "name": name} for label, name in enumerate(names)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "labels.json").write_text(json.dumps(content))
    return folder


def target(boxes, classes, size=(300, 300), proposals=()):
    def as_boxes(rows):
        return torch.tensor(np.array(rows), dtype=torch.float32).reshape(-1, 4)

    return Target(
        as_boxes(boxes), torch.tensor(classes, dtype=torch.int64), size, as_boxes(proposals)
    )


def save(network, spec, classes, folder):
    info = ModelInfo(classes=tuple(classes), spec=spec)
    write_model(folder, info, export_weights(network), export_graph(network, spec))
    return folder


@torch.no_grad()
def eager(network, spec, picture, score=0.0, proposals=None):
    """Boxes, scores and classes from PyTorch, in the picture's pixels."""
    pixels = read_pixels(picture)
    image = torch.from_numpy(prepare(pixels, spec.input))
    zoom = torch.tensor([pixels.shape[1] / image.shape[3], pixels.shape[0] / image.shape[2]] * 2)
    extra = (
        network.extra_inputs().values() if proposals is None else [torch.tensor(proposals) / zoom]
    )
    floor = torch.tensor([max(score, spec.output.score_floor)])
    limits = Limits.of(spec.output)._replace(score_floor=floor)
    boxes, scores, classes = network.detect(image, limits, *extra)[:3]
    return (boxes * zoom).numpy(), scores.numpy(), classes.numpy()


def assert_same_detections(
    found, classes, boxes, scores, labels, pixels=0.1, score=1e-3, *, cap=None, except_for=0
):
    """Each expected detection has a match of its own, `except_for` so many.

    Where the lists were cut at `cap`, a tie for the last place may go either way.
    """
    assert len(found) == len(scores)
    names, free, missing = np.array(found.labels), np.ones(len(found), bool), []
    for box, wanted, label in zip(boxes, scores, labels, strict=True):
        same = free & (names == classes[label]) & (np.abs(found.scores - wanted) < score)
        distances = np.where(same, np.abs(found.boxes - box).max(axis=1), np.inf)
        if distances.min() < pixels:
            free[distances.argmin()] = False
        else:
            missing.append((box, wanted, label))
    if len(found) == cap:
        tie = min(scores) + score / 10
        swaps = int((np.abs(found.scores[free] - min(scores)) < score / 10).sum())
        missing.sort(key=lambda entry: entry[1])
        missing = [entry for n, entry in enumerate(missing) if n >= swaps or entry[1] > tie]
    assert len(missing) <= except_for, missing
