import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from boxwright.core.errors import PictureError
from boxwright.core.images import read_pixels, read_size
from boxwright.engine.preprocess import resize

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_way_in_gives_the_picture_as_displayed(orientation, suffix, tmp_path):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[274] = orientation
    Image.fromarray(PIXELS).save(path, exif=exif)
    wanted = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes()))))
    assert wanted.shape[:2] == ((10, 6) if 5 <= orientation <= 8 else (6, 10))
    for picture in (path, str(path), path.read_bytes(), Image.open(path)):
        np.testing.assert_array_equal(read_pixels(picture), wanted)
    assert read_size(path) == wanted.shape[1::-1]


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_grey_fills_the_range(bits):
    ramp = np.linspace(0, 2**bits - 1, 256).round().astype(np.uint16)[None]
    np.testing.assert_array_equal(read_pixels(Image.fromarray(ramp))[0, :, 1], np.arange(256))


def test_transparency_shows_white():
    assert read_pixels(np.array([[[9, 9, 9, 0], [1, 2, 3, 255]]], np.uint8)).tolist() == [
        [[255, 255, 255], [1, 2, 3]]
    ]


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (b"text", "not a picture"),
        ("absent.jpg", "absent.jpg: no such file"),
        (PIXELS / 255, "float64"),
        (PIXELS.transpose(2, 0, 1), "H×W×3"),
        (PIXELS[:0], "empty"),
        (None, "NoneType"),
    ],
)
def test_what_is_no_picture_is_named(picture, message):
    with pytest.raises(PictureError, match=message):
        read_pixels(picture)


@given(st.integers(200, 1500), st.integers(200, 1500))
def test_reducing_loses_no_thin_line(rows, columns):
    for column in range(3, min(columns, 60)):
        picture = np.zeros((rows, columns, 3), np.uint8)
        picture[:, column] = 255
        reduced = resize(picture, 32, 32)
        assert reduced.shape == (32, 32, 3) and reduced.any()
        assert abs(reduced[0, :, 0].argmax() + 0.5 - (column + 0.5) * 32 / columns) <= 1.1


def test_a_hot_pixel_does_not_hide_a_small_object_on_flat_ground():
    counts = np.full((400, 400), 7800, np.uint16)
    counts[100:110, 100:110], counts[0, 0] = 8200, 65535
    pixels = read_pixels(counts)
    assert (pixels[105, 105, 0], pixels[200, 200, 0]) == (255, 0)
