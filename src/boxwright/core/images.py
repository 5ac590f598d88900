"""One rule for turning anything that holds a picture into RGB pixels as displayed."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from boxwright.core.errors import PictureError
from boxwright.core.files import StrPath

Pixels = NDArray[np.uint8]
Picture = StrPath | bytes | Image.Image | Pixels

SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff"}
    | {".webp"}
)
# Naming the decoders keeps out those that run other programs, such as EPS.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def name_of(picture: Picture) -> str | None:
    return os.fspath(picture) if isinstance(picture, str | os.PathLike) else None


def read_pixels(picture: Picture, *, at_least: int | None = None) -> Pixels:
    """The picture as H×W×3 uint8 RGB, with its EXIF orientation applied.

    `at_least` lets a JPEG file decode at a reduced scale, with no side under that many pixels.
    """
    if isinstance(picture, np.ndarray):
        return _from_array(picture)
    with _opened(picture) as image:
        if at_least and image is not picture:
            image.draft(None, (at_least, at_least))
        image.load()  # first, since loading a TIFF applies its orientation and drops the tag
        turn = _TURNS.get(_orientation(image))
        return _from_image(image if turn is None else image.transpose(turn))


def read_size(path: Path) -> tuple[int, int]:
    """Width and height as displayed, from the file's header."""
    with _opened(path) as image:
        # Pillow reports a TIFF's size already turned.
        sideways = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
        return (image.height, image.width) if sideways else image.size


@contextmanager
def _opened(picture: StrPath | bytes | Image.Image) -> Iterator[Image.Image]:
    if not isinstance(picture, str | os.PathLike | bytes | Image.Image):
        raise PictureError(
            f"a picture is a path, bytes, a PIL image or an array, not {type(picture).__name__}"
        )
    name = name_of(picture) or "the picture"
    try:
        if isinstance(picture, Image.Image):
            yield picture
        else:
            source = io.BytesIO(picture) if isinstance(picture, bytes) else Path(picture)
            with Image.open(source, formats=_FORMATS) as image:
                yield image
    except FileNotFoundError:
        raise PictureError(f"{name}: no such file") from None
    except UnidentifiedImageError:
        raise PictureError(f"{name}: not a picture ({', '.join(_FORMATS)} are read)") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise PictureError(f"{name}: cannot be read: {error}") from None


def _orientation(image: Image.Image) -> int:
    value = image.getexif().get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) else 1


def _from_image(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_eight_bits(np.asarray(image, np.float32)))
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _to_eight_bits(values: NDArray[np.float32]) -> Pixels:
    """Cameras fill 10, 12 or 14 bits of 16, so the depth is taken from the brightest pixel."""
    values = np.maximum(np.nan_to_num(values, posinf=0), 0)
    brightest = float(values.max())
    white = next((2**b - 1 for b in (1, 8, 10, 12, 14, 16) if brightest < 2**b), brightest)
    return np.asarray(np.rint(np.minimum(values / white, 1) * 255), np.uint8)


def _from_array(array: Pixels) -> Pixels:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.dtype != np.uint8 or array.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise PictureError(
            f"a picture array is uint8 and H×W×3 (RGB), H×W×4 or H×W; "
            f"this one is {array.dtype} with shape {array.shape}"
        )
    if array.size == 0:
        raise PictureError(f"the picture array is empty: its shape is {array.shape}")
    if channels == 3:
        return array
    return _from_image(Image.fromarray(array.reshape(array.shape[:2]) if channels == 1 else array))
