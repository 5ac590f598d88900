"""The embedded model, from Python and from the shell."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load, save
from support import DEMO_PHOTO, assert_same_detections, cli, eager

import boxwright
from boxwright import Detector
from boxwright.core.errors import PictureError
from boxwright.core.images import read_pixels
from boxwright.core.model_folder import EMBEDDED, read_model, write_model
from boxwright.networks.build import load_network


@pytest.fixture(scope="module")
def detector():
    return boxwright.load()


def test_finds_the_cat_whichever_way_it_comes(detector):
    found = detector(DEMO_PHOTO)
    assert found.labels == ["cat"]
    assert (found.boxes.dtype, found.scores.dtype) == (np.float32, np.float32)
    for picture in (DEMO_PHOTO.read_bytes(), Image.open(DEMO_PHOTO), read_pixels(DEMO_PHOTO)):
        np.testing.assert_array_equal(detector(picture).boxes, found.boxes)
    assert len(detector(DEMO_PHOTO, score=0, max_detections=7)) == 7


def test_embedded_models_keep_their_accuracy_and_size(detector, shared):
    voc = boxwright.evaluate(boxwright.load("ssd-voc"), shared / "voc100/labels/pascalvoc_format")
    assert len(voc.per_class) == 20 and voc.voc_ap_11_point > 0.66
    coco = boxwright.Dataset.open(shared / "coco300")
    assert sorted(detector.classes) == sorted(coco.classes)
    assert boxwright.evaluate(detector, coco).ap > 0.17
    assert sum(path.stat().st_size for path in EMBEDDED.parent.glob("*/*")) < 25e6


def test_embedded_graph_agrees_with_pytorch(detector, photos):
    network = load_network(EMBEDDED)
    photo = read_pixels(photos[0])
    for picture in (*photos, photo[200:260], photo[:, 100:140], photo[:3, :2], photo[::-1, ::-1]):
        expected = eager(network, detector.info.spec, picture)
        found, cap = detector(picture, score=0), detector.info.spec.output.max_detections
        assert_same_detections(found, detector.classes, *expected, 0.05, 1e-4, cap=cap)


def test_stream_keeps_order_and_survives_a_bad_picture(photos):
    detector, errors = boxwright.load(threads=2), []
    pictures = [*photos * 3, b"junk", *photos]
    streamed = list(detector.stream(pictures, on_error=errors.append))
    assert len(errors) == 1
    for found, photo in zip(streamed, photos * 4, strict=True):
        assert found.image == str(photo)
        np.testing.assert_allclose(found.boxes, detector(photo).boxes, atol=1e-2)
    with pytest.raises(PictureError):
        list(detector.stream(pictures))


def test_detect_command_prints_a_table():
    done = cli("detect", DEMO_PHOTO)
    assert (done.returncode, done.stderr) == (0, "")
    assert "(451×300): 1 object" in done.stdout and done.stdout.splitlines()[-1].split()[0] == "cat"


def test_one_bad_picture_loses_nothing_else(tmp_path):
    for name in ("a/same.jpg", "b/same.jpg", "b/sub/ÉTÉ.JPG"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(DEMO_PHOTO, tmp_path / name)
    (tmp_path / "a/broken.jpg").write_text("no picture")
    done = cli("detect", "a", "b", "--json", "-", "--draw", "drawn", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "broken.jpg: not a picture" in done.stderr
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [record["image"][0] for record in records] == ["a", "b", "b"]
    assert records[0]["detections"][0].keys() == {"box", "label", "score"}
    drawn = sorted((tmp_path / "drawn").rglob("*.*"))
    assert [path.name for path in drawn] == ["same-2.jpg", "same.jpg", "ÉTÉ.JPG"]
    assert np.abs(read_pixels(drawn[0]).astype(int) - read_pixels(DEMO_PHOTO)).max() > 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("detect absent.jpg", "absent.jpg: no such file"),
        ("detect notes.txt", "notes.txt: not a picture"),
        ("detect empty", "holds no pictures"),
        ("detect cat.jpg --draw .", "would replace"),
        ("detect cat.jpg --json cat.jpg", "is also an input"),
        ("detect cat.jpg --score 50", "from 0 to 1"),
        ("detect cat.jpg --model empty", "not a model folder"),
        ("detect cat.jpg --model ssd300-vgg16", "no trained weights"),
        ("detect cat.jpg --max-proposals 5", "has one stage"),
        ("propose cat.jpg --method rpn --model ssd-voc", "not a Faster R-CNN"),
        ("eval absent", "no such file or folder"),
        ("train empty --out model", "no labels found"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, tmp_path):
    shutil.copy(DEMO_PHOTO, tmp_path / "cat.jpg")
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "empty").mkdir()
    done = cli(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("\n") == 1 and message in done.stderr
    assert (tmp_path / "cat.jpg").read_bytes() == DEMO_PHOTO.read_bytes()


def test_detect_then_eval_equals_eval_of_the_model(shared, tmp_path):
    labels, found = shared / "voc100/labels/pascalvoc_format", tmp_path / "found.jsonl"
    options = ("--model", "ssd-voc", "--score", 0, "--json", found)
    assert cli("detect", shared / "voc100/images", *options).returncode == 0
    by_file = cli("eval", labels, "--detections", found, "--json", "-")
    by_model = cli("eval", labels, "--model", "ssd-voc", "--json", tmp_path / "scores.json")
    assert "Scored 100 pictures" in by_model.stderr and "all classes" in by_model.stdout
    wanted = json.loads((tmp_path / "scores.json").read_text())["ap"]
    assert json.loads(by_file.stdout)["ap"] == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["detect", DEMO_PHOTO], 0, "cat"),
        (["train", ".", "--out", "x"], 2, 'pip install ".[train]"'),
    ],
)
def test_without_the_train_extra(arguments, status, message):
    blocked = "torch", "torchvision", "timm", "onnx", "safetensors", "filelock"
    program = f"import sys; sys.modules.update(dict.fromkeys({blocked})); import boxwright.__main__"
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert done.returncode == status and message in done.stdout + done.stderr


def test_detect_starts_without_the_readers_of_labels():
    words = [sys.executable, "-X", "importtime", "-m", "boxwright", "detect", DEMO_PHOTO]
    imported = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert "boxwright.detection.detector" in imported
    assert "boxwright.data" not in imported


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.json", b'{"format_version": 99}', "upgrade Boxwright"),
        ("model.json", b"{", "not a Boxwright model"),
        ("weights.safetensors", b"short", "incomplete or damaged"),
    ],
)
def test_a_damaged_model_is_refused(name, content, message, tmp_path):
    shutil.copytree(EMBEDDED, tmp_path / "model")
    (tmp_path / "model" / name).write_bytes(content)
    with pytest.raises(boxwright.BoxwrightError, match=message):
        boxwright.load(tmp_path / "model")


def test_the_compiled_cache_follows_the_model_and_survives_damage(tmp_path, cache):
    model = shutil.copytree(EMBEDDED, tmp_path / "model")
    wanted = Detector(model)(DEMO_PHOTO).to_dict()
    assert [boxwright.load(model)(DEMO_PHOTO).to_dict() for _ in range(2)] == [wanted] * 2
    (compiled,) = cache.rglob("weights.bin")
    compiled.write_bytes(b"")
    assert boxwright.load(model)(DEMO_PHOTO).to_dict() == wanted

    info, weights, graph = read_model(model)
    tensors = load(weights)
    tensors["head.classes.bias"] -= 20
    write_model(model, info, save(tensors), graph)
    assert len(boxwright.load(model)(DEMO_PHOTO)) == 0
