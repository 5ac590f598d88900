"""Large pictures, videos, and what can be done with detections."""

import io
import json
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import text
from PIL import Image
from support import DEMO_PHOTO, cli

import boxwright
from boxwright import Dataset
from boxwright.core.boxes import iou
from boxwright.core.images import read_pixels
from boxwright.detection.tiling import detect_in_tiles


@given(
    st.integers(100, 700), st.integers(100, 700), st.lists(st.floats(0, 1), min_size=4, max_size=4)
)
def test_an_object_anywhere_is_found_once_and_whole(width, height, shares):
    w, h = (
        max(4, round(share**2 * side)) for share, side in zip(shares, (width, height), strict=False)
    )
    x, y = round(shares[2] * (width - w)), round(shares[3] * (height - h))
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[y : y + h, x : x + w] = 255

    def whatever_is_visible(tile):
        boxes = np.array(Image.fromarray(tile).getbbox() or [], np.float32).reshape(-1, 4)
        return boxes, np.ones(len(boxes)), np.zeros(len(boxes), int)

    boxes, _, _ = detect_in_tiles(whatever_is_visible, pixels, 96, 0.5, 1)
    assert boxes.tolist() == [[x, y, x + w, y + h]]


def mosaic(source, folder, columns=4):
    """The pictures of a small set as one, or as two for training."""
    data, shapes = Dataset.open(source), [[], []]
    sheets = [Image.new("RGB", (128 * columns, 96 * 3), "grey") for _ in range(2)]
    for number, sample in enumerate(data):
        sheet, row, column = number // 12, number % 12 // columns, number % columns
        sheets[sheet].paste(Image.open(sample.path), corner := (128 * column, 96 * row))
        for label, box in zip(sample.classes, sample.boxes + corner * 2, strict=True):
            shapes[sheet].append(
                {"label": data.classes[label], "points": box.reshape(2, 2).tolist()}
            )
    for number in range(len(data) // 12):
        text(folder / f"{number}.json", json.dumps({"shapes": shapes[number]}))
        sheets[number].save(folder / f"{number}.png")
    return folder


def test_a_model_trained_on_tiles_remembers_them(shapes, unseen, tmp_path):
    data = mosaic(shapes, tmp_path / "data")
    boxwright.train(data, tmp_path / "model", tile=128, size=96, epochs=25)
    detector = boxwright.load(tmp_path / "model")
    test = mosaic(unseen, tmp_path / "test")
    assert detector.info.tile == 128
    tiled, whole = boxwright.evaluate(detector, test), boxwright.evaluate(detector, test, tile=0)
    assert tiled.ap50 > 0.9 and tiled.ap > whole.ap + 0.2


def test_a_large_jpeg_decoded_small_gives_nearly_the_same(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.open(DEMO_PHOTO).resize((3001, 2003)).rotate(90, expand=True).save(
        tmp_path / "a.jpg", exif=exif
    )
    detector = boxwright.load()
    quick, whole = detector(tmp_path / "a.jpg"), detector(read_pixels(tmp_path / "a.jpg"))
    assert (quick.width, quick.height, quick.labels) == (3001, 2003, whole.labels)
    assert (
        iou(quick.boxes, whole.boxes)[0, 0] > 0.97 and abs(quick.scores[0] - whole.scores[0]) < 0.03
    )


def write_video(path, frames, rotation=0):
    with av.open(str(path), "w", options={"movflags": "+faststart"}) as container:
        track = container.add_stream("libx264", 10)
        codec = track.codec_context
        codec.height, codec.width, codec.pix_fmt = *frames[0].shape[:2], "yuv444p"
        if rotation:
            track.set_display_rotation(rotation)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, 10)
            container.mux(track.encode(frame))
        container.mux(track.encode())


@pytest.mark.parametrize("rotation", [0, 90, -90])
def test_video_frames_are_upright_timed_and_drawn(rotation, tmp_path, page):
    cat = read_pixels(DEMO_PHOTO)
    write_video(
        tmp_path / "a.mp4", [np.rot90(f, -rotation // 90) for f in [cat] * 9 + [cat * 0]], rotation
    )
    done = cli("detect", tmp_path / "a.mp4", "--json", "-", "--draw", tmp_path / "drawn")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(n["frame"], n["time"], n["width"]) for n in lines] == [
        (n, n / 10, 451) for n in range(10)
    ]
    assert [d["label"] for d in lines[0]["detections"]] == ["cat"] and not lines[9]["detections"]
    with av.open(str(tmp_path / "drawn/a.mp4")) as drawn:
        frames = [frame.to_ndarray(format="rgb24") for frame in drawn.decode(video=0)]
    assert len(frames) == 10 and np.median(np.abs(frames[0][:, :451].astype(int) - cat)) < 6

    text(tmp_path / "a.html", '<video src="drawn/a.mp4" muted autoplay></video>')
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_function("document.querySelector('video').ended")


def test_a_bad_video_is_named_and_the_rest_goes_on(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (40, 48, 64, 3), np.uint8)
    write_video(tmp_path / "cut.mp4", list(noise))
    (tmp_path / "cut.mp4").write_bytes((tmp_path / "cut.mp4").read_bytes()[:-30_000])
    text(tmp_path / "list.mp4", "ffconcat version 1.0\nfile cut.mp4\n")
    done = cli("detect", tmp_path, DEMO_PHOTO, "--json", "-")
    assert (
        done.returncode == 1
        and "cut.mp4: cannot be read past" in done.stderr
        and "list.mp4: not a video" in done.stderr
    )
    assert 10 < len(done.stdout.splitlines()) < 41 and "cat.jpg" in done.stdout.splitlines()[-1]


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo", "labelme"])
def test_detections_become_labels_to_correct(kind, photos, tmp_path):
    done = cli("detect", *photos, "--labels", kind, "--out", tmp_path, "--json", "-")
    data = {s.path.name: s for s in Dataset.open(tmp_path)}
    for photo, line in zip(photos, done.stdout.splitlines(), strict=True):
        boxes = [found["box"] for found in json.loads(line)["detections"]]
        np.testing.assert_allclose(data[photo.name].boxes, boxes, atol=0.06)
    assert (
        "may hold corrections" in cli("detect", *photos, "--labels", kind, "--out", tmp_path).stderr
    )


def test_detections_filter_and_show_in_notebooks(photos):
    found = boxwright.load()(photos[0], score=0.05)
    people = found.filter("person", score=0.3)
    wanted = [
        d for d in found.to_dict()["detections"] if d["label"] == "person" and d["score"] >= 0.3
    ]
    assert people.to_dict()["detections"] == wanted != []
    assert found.filter([]).boxes.shape == (0, 4)
    shown = np.asarray(Image.open(io.BytesIO(people._repr_png_())))
    assert 0 < (shown != read_pixels(photos[0])).any(axis=2).mean() < 0.2
