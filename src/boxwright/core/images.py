"""One rule for turning anything that holds a picture into RGB pixels as displayed."""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from boxwright.core.errors import PictureError
from boxwright.core.files import StrPath

Pixels = NDArray[np.uint8]

MAX_PIXELS = 250_000_000
_REDUCED_FROM = 3_000_000  # pixels; a smaller picture is always decoded whole
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit is under a phone's largest photo
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Packed(NamedTuple):
    """A picture whose bytes lie inside another file."""

    name: str
    container: Path
    offset: int
    length: int

    def read(self) -> bytes:
        with self.container.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.length)


Encoded = StrPath | Packed | bytes
Picture = Encoded | Image.Image | Pixels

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
    if isinstance(picture, Packed):
        return picture.name
    return os.fspath(picture) if isinstance(picture, str | os.PathLike) else None


def exists(file: str | Packed) -> bool:
    return isinstance(file, Packed) or os.path.isfile(file)  # noqa: PTH113 (which takes any text)


def file_bytes(file: str | Packed) -> int:
    """0 if it is missing."""
    if isinstance(file, Packed):
        return file.length
    return Path(file).stat().st_size if exists(file) else 0


def content_of(file: Encoded) -> bytes:
    if isinstance(file, bytes):
        return file
    return file.read() if isinstance(file, Packed) else Path(file).read_bytes()


def size_of(pixels: Pixels) -> tuple[int, int]:
    """Width and height."""
    return pixels.shape[1], pixels.shape[0]


def read_pixels(picture: Picture) -> Pixels:
    """The picture as H×W×3 uint8 RGB, with its EXIF orientation applied."""
    return read_reduced(picture, None)[0]


def read_reduced(picture: Picture, at_least: int | None) -> tuple[Pixels, tuple[int, int]]:
    """The same, and its full width and height, where fewer pixels would do.

    A large JPEG file is decoded at a half, a quarter or an eighth, with no side under `at_least`.
    """
    if isinstance(picture, np.ndarray):
        pixels = _from_array(picture)
        return pixels, size_of(pixels)
    with _opened(picture) as image:
        full = image.size
        if not isinstance(picture, Image.Image):
            if _is_deep_colour(image):
                pixels = _from_deep_colour(content_of(picture), image)
                return pixels, size_of(pixels)
            if at_least and image.width * image.height > _REDUCED_FROM:
                image.draft(None, (at_least, at_least))
        reduced = image.size != full
        image.load()  # first, since loading a TIFF applies its orientation and drops the tag
        orientation = _orientation(image)
        turn = _TURNS.get(orientation)
        pixels = _from_image(image if turn is None else image.transpose(turn))
    return pixels, (full[::-1] if orientation >= 5 else full) if reduced else size_of(pixels)


def read_header(picture: Encoded | Image.Image) -> tuple[tuple[int, int], int]:
    """Width and height as displayed, and the EXIF orientation, without decoding."""
    with _opened(picture) as image:
        # Asking a PNG for EXIF that is not ahead of its pixels would decode it.
        late = image.format == "PNG" and "exif" not in image.info
        orientation = 1 if late and not _has_late_exif(picture) else _orientation(image)
        # Pillow reports a TIFF's size already turned.
        sideways = image.format != "TIFF" and orientation >= 5
        return (image.size[::-1] if sideways else image.size), orientation


def _has_late_exif(picture: Encoded | Image.Image) -> bool:
    return isinstance(picture, Image.Image) or b"eXIf" in content_of(picture)[-70_000:]


def read_size(picture: Picture) -> tuple[int, int]:
    return size_of(picture) if isinstance(picture, np.ndarray) else read_header(picture)[0]


def upright_bytes(file: str | Packed) -> tuple[bytes, str]:
    """For a reader that knows only JPEG and PNG, and no EXIF: the bytes, and which they are."""
    with _opened(file) as image:
        if (
            image.format in ("JPEG", "PNG")
            and image.mode in ("RGB", "L")
            and _orientation(image) == 1
        ):
            return content_of(file), image.format.lower()
    buffer = io.BytesIO()
    Image.fromarray(read_pixels(file)).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue(), "png"


@contextmanager
def _opened(picture: Encoded | Image.Image) -> Iterator[Image.Image]:
    if not isinstance(picture, str | os.PathLike | Packed | bytes | Image.Image):
        raise PictureError(
            f"a picture is a path, bytes, a PIL image or an array, not {type(picture).__name__}"
        )
    name = name_of(picture) or "the picture"
    try:
        if isinstance(picture, Image.Image):
            yield picture
        else:
            in_memory = isinstance(picture, bytes | Packed)
            source = io.BytesIO(content_of(picture)) if in_memory else Path(name)
            with Image.open(source, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise PictureError(
            f"{name}: is over the limit of {MAX_PIXELS // 10**6} megapixels"
        ) from None
    except FileNotFoundError:
        raise PictureError(f"{name}: no such file") from None
    except UnidentifiedImageError:
        raise PictureError(f"{name}: not a picture ({', '.join(_FORMATS)} are read)") from None
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise PictureError(f"{name}: cannot be read: {error}") from None


def _orientation(image: Image.Image) -> int:
    value = image.getexif().get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and value in _TURNS else 1


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which from 12 bits is nearly black."""
    return any(re.search("RGBA?;16", str(tile)) for tile in getattr(image, "tile", ())[:1])


def _from_deep_colour(content: bytes, image: Image.Image) -> Pixels:
    import cv2

    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if values is None:
        raise ValueError("its 16-bit data is damaged")
    pixels = _to_eight_bits(values[..., ::-1].astype(np.float32))
    if image.mode != "RGBA":
        return pixels
    alpha = ImageOps.exif_transpose(image).getchannel("A")
    return _from_array(np.dstack([pixels, np.asarray(alpha)]))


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


def _from_array(array: NDArray[Any]) -> Pixels:
    if array.dtype == np.uint16 and array.size:
        array = _to_eight_bits(array.astype(np.float32))
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.dtype != np.uint8 or array.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise PictureError(
            f"a picture array is uint8 or uint16, and H×W×3 (RGB), H×W×4 or H×W; "
            f"this one is {array.dtype} with shape {array.shape}"
        )
    if array.size == 0:
        raise PictureError(f"the picture array is empty: its shape is {array.shape}")
    if channels == 3:
        return array
    return _from_image(Image.fromarray(array.reshape(array.shape[:2]) if channels == 1 else array))
