"""Models that others trained and published, which are downloaded on first use."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import cache_home, replacing
from boxwright.core.terminal import progress_bar

SOURCE = "torchvision"
LICENCE = "BSD-3-Clause code; trained on COCO, whose terms may apply"
_HOST = "https://download.pytorch.org/models"
_MAX_BYTES = 1 << 30


class Published(NamedTuple):
    architecture: str
    """The name of torchvision's builder."""
    file: str
    """It ends in the first digits of its own SHA-256."""
    coco_ap: float
    """As published, on COCO val2017."""


PUBLISHED = {
    "faster-rcnn-resnet50-fpn-coco": Published(
        "fasterrcnn_resnet50_fpn", "fasterrcnn_resnet50_fpn_coco-258fb6c6.pth", 0.370
    ),
    "faster-rcnn-resnet50-fpn-v2-coco": Published(
        "fasterrcnn_resnet50_fpn_v2", "fasterrcnn_resnet50_fpn_v2_coco-dd69338a.pth", 0.467
    ),
    "faster-rcnn-mobilenet-coco": Published(
        "fasterrcnn_mobilenet_v3_large_fpn", "fasterrcnn_mobilenet_v3_large_fpn-fb6a3cc7.pth", 0.328
    ),
    "faster-rcnn-mobilenet-320-coco": Published(
        "fasterrcnn_mobilenet_v3_large_320_fpn",
        "fasterrcnn_mobilenet_v3_large_320_fpn-907ea3f9.pth",
        0.228,
    ),
    "ssd300-vgg16-coco": Published("ssd300_vgg16", "ssd300_vgg16_coco-b556d3b4.pth", 0.251),
    "ssdlite320-coco": Published(
        "ssdlite320_mobilenet_v3_large", "ssdlite320_mobilenet_v3_large_coco-a79551df.pth", 0.213
    ),
}


def cache_folder(name: str) -> Path:
    """Where a published model lies once it has been converted."""
    return cache_home() / "models" / name


def download(model: Published, folder: Path) -> Path:
    import urllib.request  # slow to load, and seldom needed
    from http.client import HTTPException

    url = f"{os.environ.get('BOXWRIGHT_MIRROR', _HOST).rstrip('/')}/{model.file}"
    expected = Path(model.file).stem.rpartition("-")[2]
    with replacing(folder / model.file) as temporary:
        digest = hashlib.sha256()
        try:
            with urllib.request.urlopen(url, timeout=60) as reply, temporary.open("wb") as file:
                total = int(reply.headers.get("Content-Length", _MAX_BYTES))
                with progress_bar(f"Downloading {model.file}", total) as show:
                    while (chunk := reply.read(1 << 20)) and file.tell() < _MAX_BYTES:
                        digest.update(chunk)
                        file.write(chunk)
                        show(file.tell(), f"{file.tell() >> 20} MB")
        except (OSError, HTTPException, ValueError) as error:
            raise BoxwrightError(
                f"cannot download {url}: {error}; fetch it elsewhere and use boxwright import"
            ) from None
        if not digest.hexdigest().startswith(expected):
            raise BoxwrightError(f"{url}: arrived damaged (its SHA-256 differs); try again")
    return folder / model.file
