"""Phone photos, thermal and multi-band pictures, and video whose pixels are not square."""

import io
import json
from fractions import Fraction

import av
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from label_files import picture, text, voc_xml
from PIL import Image
from support import cli

from boxwright import Dataset
from boxwright.core import errors
from boxwright.core.errors import PictureError
from boxwright.core.images import read_pixels, read_size
from boxwright.data.checks import check_pictures
from boxwright.detection.sources import gather

COLOUR = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
GREY = COLOUR[..., 0]


def tiff(values, **options):
    tifffile.imwrite(content := io.BytesIO(), values, **options)
    return content.getvalue()


def distance(pixels, wanted):
    return np.abs(pixels.astype(int) - wanted).max()


@given(st.integers(3000, 60_000), st.integers(255, 600))
def test_a_narrow_band_of_counts_is_stretched(low, span):
    counts = np.rint(low + GREY / 255 * span).astype(np.uint16)
    for source in (counts, tiff(counts), Image.fromarray(counts)):
        assert distance(read_pixels(source)[..., 1], GREY) <= 1


@pytest.mark.parametrize(("low", "span"), [(20, 15), (-40, 70), (290, 20), (0, 1)])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_temperatures(low, span, kind):
    assert distance(read_pixels(tiff((low + GREY / 255 * span).astype(kind)))[..., 0], GREY) <= 1


@pytest.mark.parametrize("hot", [5000, 16_383, 65_535])
@pytest.mark.parametrize(("low", "span"), [(0, 4095), (2800, 400)])
def test_hot_and_dead_pixels_change_no_other(hot, low, span):
    counts = np.rint(low + GREY / 255 * span).astype(np.uint16)
    counts[0, :3] = hot, hot, 0
    assert distance(read_pixels(counts)[1:, :, 0], GREY[1:]) <= 1


@pytest.mark.parametrize("fill", [0, -9999, np.nan])
def test_an_unmeasured_border_does_not_flatten_the_rest(fill):
    counts = np.pad((7800 + GREY * 1.5).astype(np.float32), 9, constant_values=fill)
    shown = read_pixels(tiff(counts))[..., 0]
    assert shown[0, 0] == 0 < shown[9:-9, 9:-9].min() < 40 and shown.max() == 255


def test_flat_pictures_and_small_objects_on_them():
    counts = np.full((40, 60), 8000, np.uint16)
    assert np.unique(read_pixels(counts)).tolist() == [125] and not read_pixels(counts * 0).any()
    counts[5:7, 5:7] = 8100
    assert np.unique(read_pixels(counts)).tolist() == [0, 255]


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("bands", [3, 4, 6])
@pytest.mark.parametrize(("kind", "white"), [("f4", 1), ("f8", 255), ("u1", 255), ("u2", 4095)])
def test_the_first_three_bands_are_the_picture(kind, white, bands, apart):
    values = (np.dstack([COLOUR, COLOUR // 12 + 5])[..., :bands] * (white / 255)).astype(kind)
    content = tiff(
        np.moveaxis(values, 2, 0) if apart else values,
        photometric="minisblack" if bands == 6 else "rgb",
        planarconfig="separate" if apart else "contig",
    )
    assert distance(read_pixels(content), COLOUR) <= 1 and read_size(content) == (60, 40)


def test_a_float_tiff_is_turned_and_a_cut_one_is_named():
    turn = [(274, "H", 1, 6)]
    content = tiff((COLOUR / 255).astype("f4"), photometric="rgb", extratags=turn)
    assert distance(read_pixels(content), np.rot90(COLOUR, -1)) == 0
    assert read_size(content) == (40, 60)
    with pytest.raises(PictureError, match="3 bands of float32"):
        read_pixels(content[:-999])


@pytest.mark.filterwarnings("ignore")
@given(st.integers(4, 250), st.integers(0, 255))
def test_a_damaged_tiff_is_read_or_named(place, byte):
    content = bytearray(tiff(np.ones((4, 4, 3), "f4"), photometric="rgb"))
    content[place] = byte
    try:
        assert read_pixels(bytes(content)).shape[2] == 3
    except PictureError as error:
        assert str(error).startswith("the picture: ")


def test_real_transparency_in_a_tiff_is_white():
    shown = read_pixels(tiff(np.dstack([COLOUR, (GREY > 200) * np.uint8(255)]), photometric="rgb"))
    assert (shown[GREY <= 200] == 255).all() and (shown == COLOUR)[GREY > 200].all()


@pytest.mark.parametrize("overview", [False, True])
def test_further_pages_are_named(overview, tmp_path, caplog):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(COLOUR)
        file.write(COLOUR[::2, ::2], subfiletype=int(overview))
    text(tmp_path / "a.xml", voc_xml(("cat", 1, 1, 9, 9)))
    assert (read_pixels(tmp_path / "a.tif") == COLOUR).all()
    problems = check_pictures(Dataset.open(tmp_path), decode=False).problems
    assert ("several pages" in caplog.text) == ("several pages" in str(problems)) == (not overview)


def test_heic_is_read_upright_or_its_extra_is_named(tmp_path, monkeypatch):
    image, exif = Image.new("RGB", (96, 64)), Image.Exif()
    image.paste("red", (0, 0, 48, 32))
    exif[274] = 6
    pillow_heif.from_bytes("RGB", image.size, image.tobytes()).save(
        path := tmp_path / "a.HEIC", exif=exif.tobytes(), quality=90
    )
    assert [found for found, _ in gather([tmp_path], pytest.fail)] == [path]
    assert read_size(path) == (64, 96)
    assert distance(read_pixels(path)[10, [10, 54]], [[0, 0, 0], [255, 0, 0]]) < 9
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(PictureError, match=r"a\.HEIC.*boxwright\[heic\]"):
        read_pixels(path)


def test_pictures_of_other_kinds_are_named(tmp_path):
    picture(tmp_path / "a.jpg"), text(tmp_path / "b.DNG", "raw"), text(tmp_path / "notes.md", "")
    failures = []
    assert len(gather([tmp_path], failures.append)) == 1
    assert ["b.DNG: this kind of picture is not read" in str(error) for error in failures] == [True]


@pytest.mark.parametrize(("shape", "shown"), [(Fraction(2), (128, 48)), (Fraction(1, 2), (64, 96))])
def test_video_with_oblong_pixels_keeps_its_shape(shape, shown, tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        track = container.add_stream("libx264", 10, width=64, height=48)
        track.codec_context.sample_aspect_ratio = shape
        container.mux(track.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48)))))
        container.mux(track.encode())
    done = cli("detect", tmp_path / "a.mp4", "--json", "-", "--draw", tmp_path / "drawn")
    line = json.loads(done.stdout)
    with av.open(str(tmp_path / "drawn/a.mp4")) as drawn:
        track = drawn.streams.video[0].codec_context
        assert (track.width, track.height) == (line["width"], line["height"]) == shown
        assert (track.sample_aspect_ratio or 1) == 1
