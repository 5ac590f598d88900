"""Recording which pictures a model was trained on, and recognising them again by their content.

A digest of the file finds a picture that was renamed or moved. A grey 8×8 thumbnail also finds
one that was resized or saved in another format.
"""

import hashlib
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from boxwright.core.errors import PictureError
from boxwright.core.images import Packed, read_reduced
from boxwright.core.model_folder import EMBEDDED_MODELS, INFO, ModelInfo, TrainedOn, read_info
from boxwright.data.sample import Sample

_DIGEST_BYTES = 6
_SAMPLED_BYTES = 32 << 10  # from the start, the middle and the end of a large JPEG file
_SIDE = 8
MOST_THUMBNAILS = 5000  # the latest, which keeps model.json small
# In grey levels, at the pixel where two thumbnails differ most:
_SAME = 2  # saving a picture again changes no more
_ALIKE = 6
_MOST_ALIKE = 4  # where more are alike, they are frames of a still scene, which look the same


class Identity(NamedTuple):
    digest: bytes
    """Empty if the file cannot be read."""
    thumbnail: bytes = b""
    """Empty if the picture was not decoded, or is damaged."""


def identify(sample: Sample, decode: bool) -> Identity:
    try:
        digest = _digest(sample.file)
    except (OSError, ValueError):  # the checks of the pictures name it
        return Identity(b"")
    if decode:
        with suppress(PictureError):
            grey = Image.fromarray(read_reduced(sample.file, 32 * _SIDE)[0]).convert("L")
            small = grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
            return Identity(digest, small.tobytes())
    return Identity(digest)


def _digest(file: str | Packed) -> bytes:
    with io.BytesIO(file.read()) if isinstance(file, Packed) else Path(file).open("rb") as stream:
        digest = hashlib.sha256(start := stream.read(_SAMPLED_BYTES))
        length = stream.seek(0, io.SEEK_END)
        if start.startswith(b"\xff\xd8") and length > 4 * _SAMPLED_BYTES:
            # Any change to a JPEG shifts all that follows it, so a part tells as much as the whole.
            for place in (length // 2, length - _SAMPLED_BYTES):
                stream.seek(place)
                digest.update(stream.read(_SAMPLED_BYTES))
        else:
            stream.seek(len(start))
            digest.update(stream.read())
    return digest.digest()[:_DIGEST_BYTES]


def record_of(*models: ModelInfo | None) -> TrainedOn:
    """What these models were trained on, together."""
    records = [
        info.trained_on or TrainedOn(complete=not _is_users_own(info)) for info in models if info
    ]
    return _joined(records)


def extended(record: TrainedOn, pictures: Iterable[Identity]) -> TrainedOn:
    """The record with these pictures too."""
    known, added = Recogniser(record), sorted(set(pictures))
    thumbnails = b"".join(picture.thumbnail for picture in added if not known.knows(picture))
    return _joined([record, TrainedOn(b"".join(picture.digest for picture in added), thumbnails)])


class Recogniser:
    def __init__(self, record: TrainedOn) -> None:
        self._digests = set(_pieces(record.digests, _DIGEST_BYTES))
        whole = len(record.thumbnails) // _SIDE**2
        thumbnails = np.frombuffer(record.thumbnails, np.uint8, whole * _SIDE**2).astype(np.int16)
        self._thumbnails = thumbnails.reshape(whole, _SIDE**2)
        self._means = self._thumbnails.mean(axis=1)

    def was_trained_on(self, sample: Sample) -> bool:
        """Reads no more of the picture than it has to."""
        if not self._digests:
            return False
        if self.knows(identify(sample, decode=False)):
            return True
        return len(self._thumbnails) > 0 and self.knows(identify(sample, decode=True))

    def knows(self, picture: Identity) -> bool:
        if picture.digest in self._digests:
            return True
        if not (picture.thumbnail and len(self._thumbnails)):
            return False
        thumbnail = np.frombuffer(picture.thumbnail, np.uint8)
        if np.ptp(thumbnail) <= 2 * _ALIKE:  # too plain to tell from another
            return False
        near = self._thumbnails[np.abs(self._means - thumbnail.mean()) <= _ALIKE]
        distances = np.abs(near - thumbnail).max(axis=1)
        alike = distances[distances <= _ALIKE]
        return 0 < len(alike) <= _MOST_ALIKE and bool(alike.min() <= _SAME)


def _joined(records: list[TrainedOn]) -> TrainedOn:
    digests = {d for record in records for d in _pieces(record.digests, _DIGEST_BYTES)}
    thumbnails = dict.fromkeys(t for r in records for t in _pieces(r.thumbnails, _SIDE**2))
    return TrainedOn(
        b"".join(sorted(digests)),
        b"".join(list(thumbnails)[-MOST_THUMBNAILS:]),
        all(record.complete for record in records),
    )


def _pieces(content: bytes, size: int) -> Iterator[bytes]:
    return (content[start : start + size] for start in range(0, len(content), size))


def _is_users_own(info: ModelInfo) -> bool:
    """Whether it was trained with Boxwright, and is none of those that come with it."""
    return "training_pictures" in info.provenance and info.provenance not in _embedded_provenances()


@cache
def _embedded_provenances() -> list[dict[str, object]]:
    return [read_info(path.parent).provenance for path in EMBEDDED_MODELS.glob(f"*/{INFO}")]
