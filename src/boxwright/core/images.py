"""One rule for turning anything that holds a picture into RGB pixels as displayed."""

import io
import logging
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from boxwright.core import tiff
from boxwright.core.depth import to_eight_bits
from boxwright.core.errors import BoxwrightError, PictureError, require_extra
from boxwright.core.files import StrPath

log = logging.getLogger(__name__)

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
    | {".webp", ".heic", ".heif", ".hif", ".jpe", ".mpo", ".pbm", ".pnm", ".dib", ".apng"}
)
UNREAD_SUFFIXES = (
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".raw", ".rw2", ".srw"),
    *(".dcm", ".dicom", ".exr", ".fits", ".hdr", ".j2k", ".jp2", ".jxl", ".jxr", ".pcx", ".psd"),
    *(".czi", ".nd2", ".ndpi", ".svs", ".tga", ".xcf"),
)
"""Pictures of kinds that are not read. A search of a folder names them."""
UNREAD = "this kind of picture is not read; save it as JPEG, PNG or TIFF"
MORE_PAGES = "has several pages, and only the first is read; save each as a file to use them all"
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# Naming the decoders keeps out those that run other programs, such as EPS.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
_DAMAGE = (OSError, ValueError, TypeError, SyntaxError, EOFError, RuntimeError, struct.error)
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
            if _has_more_pages(image, picture):
                _warn_of_pages(name_of(picture) or "the picture")
            if _is_deep_colour(image):
                pixels = _from_deep_colour(content_of(picture), image)
                return pixels, size_of(pixels)
            if at_least and image.width * image.height > _REDUCED_FROM:
                image.draft(None, (at_least, at_least))
        reduced = image.size != full
        image.load()  # first, since loading a TIFF applies its orientation and drops the tag
        orientation = _orientation(image)
        turn = _TURNS.get(orientation)
        if tiff.has_false_alpha(image):
            image = image.convert("RGB")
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


def has_more_pages(file: str | Packed) -> bool:
    if not str(name_of(file)).lower().endswith((".tif", ".tiff")):
        return False
    with _opened(file) as image:
        return _has_more_pages(image, file)


def _has_more_pages(image: Image.Image, picture: Encoded) -> bool:
    if "TIFF" not in str(image.format) or not getattr(image, "is_animated", True):
        return False
    with suppress(*_DAMAGE), _stream(picture) as file:
        return tiff.has_more_pages(file)
    return True  # a damaged later page does not spoil the first


@lru_cache(maxsize=100_000)  # once for each file, though training reads it many times
def _warn_of_pages(name: str) -> None:
    log.warning("%s: %s", name, MORE_PAGES)


def pixel_count(picture: Encoded) -> int:
    """How many pixels decoding it would make, from its header alone."""
    with _opened(picture) as image:
        return image.width * image.height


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
            with _stream(picture) as file, _open(file, name) as image:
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
        raise PictureError(
            f"{name}: not a picture ({', '.join(_FORMATS)}, HEIC are read)"
        ) from None
    except _DAMAGE as error:
        raise PictureError(f"{name}: cannot be read: {str(error).strip()}") from None


def _stream(picture: Encoded) -> IO[bytes]:
    if isinstance(picture, bytes | Packed):
        return io.BytesIO(content_of(picture))
    return Path(picture).open("rb")


def _open(file: IO[bytes], name: str) -> Image.Image:
    start = file.read(12)
    try:
        image = Image.open(file, formats=_FORMATS)
        if not tiff.is_misread(image):
            return image
    except UnidentifiedImageError:
        if not (start.startswith(tiff.MAGIC) or start[8:] in _HEIF_BRANDS):
            raise
    file.seek(0)
    if start.startswith(tiff.MAGIC):
        return tiff.BandedTiff(file)
    try:
        require_extra("heic", "a HEIC photo")
    except BoxwrightError as error:
        raise PictureError(f"{name}: {error}") from None
    from pillow_heif import HeifImageFile

    return HeifImageFile(file)


def _orientation(image: Image.Image) -> int:
    value = image.getexif().get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and value in _TURNS else 1


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which from 12 bits is nearly black."""
    return any(re.search("RGB[AX]?;16", str(tile)) for tile in getattr(image, "tile", ())[:1])


def _from_deep_colour(content: bytes, image: Image.Image) -> Pixels:
    import cv2

    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if values is None:
        raise ValueError("its 16-bit data is damaged")
    pixels = to_eight_bits(values[..., ::-1])
    if image.mode != "RGBA" or tiff.has_false_alpha(image):
        return pixels
    alpha = ImageOps.exif_transpose(image).getchannel("A")
    return _from_array(np.dstack([pixels, np.asarray(alpha)]))


def _from_image(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(array: NDArray[Any]) -> Pixels:
    if array.dtype == np.uint16 and array.size:
        array = to_eight_bits(array)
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
