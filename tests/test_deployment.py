import json
import subprocess
import sys

import msgspec
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from support import DEMO_PHOTO, assert_same_detections, cli, command, save, write_shapes
from test_contract import CLASSES, small, vary

import boxwright
from boxwright import BoxwrightError
from boxwright.core.images import read_pixels
from boxwright.core.model_folder import EMBEDDED, read_model, write_model
from boxwright.core.spec_edits import override
from boxwright.deployment import int8
from boxwright.deployment.quantizer import Quantizer
from boxwright.networks.build import build_network, load_network


def test_the_exported_file_runs_on_onnx_runtime_alone(tmp_path):
    assert cli("export", "ssd-coco", "--out", tmp_path).returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["example.py", "model.onnx"]
    example = (tmp_path / "example.py").read_text()
    assert len(example.splitlines()) <= 10 and "boxwright" not in example
    words = [sys.executable, "example.py", "model.onnx", DEMO_PHOTO]
    assert subprocess.run(words, capture_output=True, text=True, cwd=tmp_path).stdout.startswith(
        "cat 0."
    )

    session, detector = onnxruntime.InferenceSession(tmp_path / "model.onnx"), boxwright.load()
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(
        detector.classes
    )
    for zoom in (1, 5):
        pixels = read_pixels(DEMO_PHOTO).repeat(zoom, 0).repeat(zoom, 1)
        found = session.run(None, {"image": pixels})
        assert_same_detections(
            detector(pixels), detector.classes, *found, pixels=2 * zoom, score=0.02
        )
    assert "already holds" in cli("export", "ssd-voc", "--out", tmp_path).stderr


@pytest.mark.parametrize("resize", ["torchvision", "tensorflow"])
def test_the_exported_file_resizes_as_an_imported_model_does(resize, tmp_path):
    torch.manual_seed(0)
    picture = {"size": (96, 130), "keep_aspect": True, "resize": resize}
    spec = override(small("faster-rcnn:resnet18"), {"input": picture}, resize)
    vary(network := build_network(spec, len(CLASSES)).eval(), spec)
    detector = boxwright.load(save(network, spec, CLASSES, tmp_path / "model"))
    object.__setattr__(
        detector,
        "info",
        boxwright.core.model_folder.ModelInfo(classes=CLASSES, score_threshold=0, spec=spec),
    )
    session = onnxruntime.InferenceSession(boxwright.export(detector, tmp_path / "out"))
    for pixels in (read_pixels(DEMO_PHOTO), read_pixels(DEMO_PHOTO)[:, 100:333].copy()):
        found = session.run(None, {"image": pixels})
        assert len(found[0]) > 0
        assert_same_detections(detector(pixels), CLASSES, *found, cap=spec.output.max_detections)


def test_the_exported_file_of_a_tiled_model_cuts_tiles(tmp_path):
    info, weights, graph = read_model(EMBEDDED)
    # A resize that the file repeats exactly, so that any difference is in the tiles.
    spec = override(info.spec, {"input": {"resize": "torchvision"}}, "the test")
    info = msgspec.structs.replace(info, tile=300, score_threshold=0.1, spec=spec)
    write_model(tmp_path / "model", info, weights, graph)
    detector, cat = boxwright.load(tmp_path / "model"), read_pixels(DEMO_PHOTO)
    session = onnxruntime.InferenceSession(boxwright.export(detector, tmp_path / "out"))
    cats = np.tile(cat[::3, ::3], (4, 5, 1))[:, :701]
    for pixels in (cats, cats[:120], cat[:, :301], cat[::2, ::2]):
        found = session.run(None, {"image": np.ascontiguousarray(pixels)})
        assert len(found[0]) > 0 and (np.diff(found[1]) <= 0).all()
        assert_same_detections(detector(pixels), detector.classes, *found)

    whole = onnxruntime.InferenceSession(
        boxwright.export(detector, tmp_path / "out", tile=0, overwrite=True)
    )
    found = whole.run(None, {"image": np.ascontiguousarray(cats)})
    assert_same_detections(detector(cats, tile=0), detector.classes, *found)


@pytest.mark.parametrize("tile", [0, 128])
def test_an_int8_model_exports_as_valid_onnx(tile, tmp_path, capfd):
    info, weights, _ = read_model(EMBEDDED)
    inputs = int8.calibration_inputs(boxwright.load(), iter([read_pixels(DEMO_PHOTO)]))
    write_model(tmp_path / "model", info, weights, Quantizer(EMBEDDED, inputs).graph([]))
    file = boxwright.export(boxwright.load(tmp_path / "model"), tmp_path / "out", tile=tile)
    onnx.checker.check_model(file)
    onnxruntime.InferenceSession(file)
    assert "not used by any node" not in capfd.readouterr().err


def test_an_exported_file_may_find_nothing_in_its_tiles(tmp_path):
    assert command("export", EMBEDDED, "--tile", 64, "--out", tmp_path).returncode == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.get_modelmeta().custom_metadata_map["tile"] == "64"
    found = session.run(None, {"image": np.full((64, 90, 3), 128, np.uint8)})
    assert [part.shape for part in found] == [(0, 4), (0,), (0,)]


@pytest.fixture(scope="module")
def dense(shapes, tmp_path_factory):
    out = tmp_path_factory.mktemp("dense")
    return boxwright.train(shapes, out, model="ssd:resnet18.a1_in1k", epochs=30, size=96)


def test_int8_keeps_the_accuracy_of_a_trained_model(dense, unseen, tmp_path, monkeypatch):
    # On a few dozen pictures, chance alone moves the AP by more than INT8 may lose.
    shapes, tmp_path = write_shapes(tmp_path / "data", 200, seed=2), tmp_path / "model"
    monkeypatch.setattr(int8, "_speedup", lambda *_: 2.0)  # timing is for the benchmarks
    quantized = boxwright.quantize(dense, shapes, tmp_path)
    facts = quantized.info.provenance["int8"]
    assert (
        facts["ap_after"] == boxwright.evaluate(quantized, shapes).ap >= facts["ap_before"] - 0.01
    )
    assert (
        boxwright.evaluate(quantized, unseen).ap > boxwright.evaluate(dense, unseen).ap - 0.05 > 0.4
    )
    assert (tmp_path / "model.onnx").stat().st_size < 0.6 * (
        tmp_path / "weights.safetensors"
    ).stat().st_size
    assert not np.array_equal(*(model(unseen / "000.png").scores for model in (dense, quantized)))
    load_network(tmp_path)


@pytest.mark.parametrize(
    ("speedup", "lost", "message"), [(1.0, 1e-2, "no faster"), (2.0, -1, "loses too much")]
)
def test_int8_is_refused_if_slow_or_inaccurate(
    speedup, lost, message, dense, shapes, tmp_path, monkeypatch
):
    monkeypatch.setattr(int8, "_speedup", lambda *_: speedup)
    monkeypatch.setattr(int8, "MOST_AP_LOST", lost)
    with pytest.raises(BoxwrightError, match=message):
        boxwright.quantize(dense, shapes, tmp_path / "out")
    assert not (tmp_path / "out").exists()
