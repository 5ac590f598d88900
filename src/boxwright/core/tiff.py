"""What scientific TIFF files need beyond Pillow: float colour, many bands, several pages."""

from itertools import islice
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from boxwright.core.depth import to_eight_bits

MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MOST_BYTES = 4 << 30
_MOST_OVERVIEWS = 64
_REDUCED_OR_MASK = 0b101


class BandedTiff(ImageFile.ImageFile):
    """The first page of a TIFF file: its first three bands as colour, or its first as grey."""

    format = "banded TIFF"

    def _open(self) -> None:
        import tifffile

        assert self.fp is not None
        self._page = tifffile.TiffFile(self.fp).pages.first
        self._size, self._mode = (self._page.imagewidth, self._page.imagelength), "RGB"
        self._decoded = False
        self.getexif()[ExifTags.Base.Orientation] = self._page.tags.valueof("Orientation", 1)

    def load(self) -> Any:
        if not self._decoded:
            self.im, self._decoded = self._decode().im, True
        return Image.Image.load(self)

    def _decode(self) -> Image.Image:
        page = self._page
        if page.nbytes > _MOST_BYTES:
            raise ValueError(f"its bands are over the limit of {_MOST_BYTES >> 30} GB")
        try:
            planes = page.asarray(squeeze=False)[:, 0]  # bands apart, H, W, bands together
        except Exception as error:  # each codec has errors of its own
            kind = f"a TIFF with {page.samplesperpixel} bands of {page.dtype}"
            raise ValueError(f"{kind}: {error}") from None
        bands = np.moveaxis(planes, 0, 2).reshape(self.height, self.width, -1)
        shown = bands[..., :3] if bands.shape[2] >= 3 else bands[..., 0]
        pixels = shown if shown.dtype == np.uint8 else to_eight_bits(shown)
        return Image.fromarray(pixels).convert("RGB")


def is_misread(image: Image.Image) -> bool:
    """Whether this is deep colour stored band by band, which Pillow takes for 8 bits."""
    tags = getattr(image, "tag_v2", {})
    apart = tags.get(ExifTags.Base.PlanarConfiguration) == 2
    return apart and image.mode.startswith("RGB") and tags[ExifTags.Base.BitsPerSample][0] > 8


def has_more_pages(file: IO[bytes]) -> bool:
    """Smaller copies of the first page, and masks of it, do not count."""
    import tifffile

    later = islice(tifffile.TiffFile(file).pages, 1, _MOST_OVERVIEWS)
    return any(not page.aspage().subfiletype & _REDUCED_OR_MASK for page in later)


def has_false_alpha(image: Image.Image) -> bool:
    """GDAL marks any fourth band as alpha, infrared too. In real alpha, what shows is opaque."""
    if image.format != "TIFF" or image.mode not in ("RGBA", "LA"):
        return False
    counts = image.getchannel("A").histogram()
    return counts[255] <= sum(counts[1:255])
