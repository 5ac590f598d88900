import gzip
import json
import lzma
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from support import DEMO_PHOTO, cli
from tensorflow_cases.seeded import seeded_variable

import boxwright
from boxwright import BoxwrightError
from boxwright.core.images import read_pixels
from boxwright.engine.preprocess import prepare
from boxwright.importers.tfod import convert
from boxwright.importers.tfod.config import read_pipeline
from boxwright.importers.tfod.layout import find_weights
from boxwright.importers.tfod.variables import read_variables
from boxwright.networks.build import build_network, load_network

CASES = Path(__file__).with_name("tensorflow_cases")
REFERENCES = [
    *("faster_rcnn_resnet50", "faster_rcnn_resnet50_keras", "ssd_mobilenet_v1"),
    *("ssd_mobilenet_v2", "ssd_mobilenet_v2_keras", "ssd_mobilenet_v2_fpn_keras"),
]


def unpack(shared, name, folder):
    with tarfile.open(shared / f"tfod/{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name


@pytest.fixture
def ssd(shared, tmp_path):
    return unpack(shared, "ssd_mobilenet_v2", tmp_path)


def assert_repeats(detector, photo, expected):
    found = detector(photo, score=0)
    boxes = found.boxes[:, [1, 0, 3, 2]] / ([found.height, found.width] * 2)
    classes = np.array([detector.classes.index(label) + 1 for label in found.labels])
    assert len(found) == len(expected["scores"])
    for box, score, label in zip(
        *(expected[k] for k in ("boxes", "scores", "classes")), strict=True
    ):
        error = np.maximum(np.abs(boxes - box).max(axis=1), np.abs(found.scores - score))
        assert error[classes == label].min() < 2e-4


def assert_repeats_folder(detector, folder):
    assert detector.classes == ("cat", "dog", "bird")
    for name, expected in json.loads((folder / "expected.json").read_text())["images"].items():
        assert_repeats(detector, folder / name, expected)


@pytest.mark.parametrize("name", REFERENCES)
def test_reference_models_repeat_tensorflow(name, shared, tmp_path):
    folder = unpack(shared, name, tmp_path)
    detector = boxwright.import_model(folder, tmp_path / "model")
    assert_repeats_folder(detector, folder)
    typed, exported = (read_pipeline(folder / f"pipeline{n}.config") for n in ("", ".exported"))
    assert typed.spec.extractor.layers == exported.spec.extractor.layers

    raw = shared / f"tfod/raw/{name}_wide.npz"
    if raw.exists() and name.startswith("ssd"):  # no detection comes from the coarsest maps
        image = torch.from_numpy(prepare(read_pixels(folder / "wide.png"), typed.spec.input))
        with torch.no_grad():
            codes, logits, anchors = load_network(detector.folder)(image)
        with np.load(raw) as wanted:
            swap = [1, 0, 3, 2]
            np.testing.assert_allclose(
                anchors[:, swap] / image.shape[2], wanted["anchors"], atol=1e-5
            )
            np.testing.assert_allclose(codes[..., swap], wanted["box_encodings"], atol=2e-3)
            scores = wanted["class_predictions_with_background"][..., 1:]
            np.testing.assert_allclose(logits, scores, atol=2e-3)
    shutil.rmtree(tmp_path)


def test_frozen_graph_beside_its_config(shared, ssd, tmp_path):
    for path in ssd.glob("model.ckpt*"):
        path.unlink()
    packed = shared / "tfod/ssd_mobilenet_v2.frozen_inference_graph.pb.xz"
    (ssd / "frozen_inference_graph.pb").write_bytes(lzma.decompress(packed.read_bytes()))
    done = cli("import", ssd, "--out", tmp_path / "model")
    assert done.returncode == 0, done.stderr
    assert_repeats_folder(boxwright.load(tmp_path / "model"), ssd)


def import_variables(config, variables, tmp_path, monkeypatch, **options):
    (tmp_path / "model.ckpt.index").touch()
    shutil.copy(config, tmp_path / "pipeline.config")
    readers = {
        name: lambda n=name, s=shape: seeded_variable(n, s) for name, shape in variables.items()
    }
    monkeypatch.setattr(convert, "read_variables", lambda *_: readers)
    return boxwright.import_model(tmp_path, tmp_path / "model", overwrite=True, **options)


def case(name):
    return json.loads(gzip.decompress((CASES / f"{name}.json.gz").read_bytes()))


@pytest.mark.parametrize("config", sorted(CASES.glob("*.config")), ids=lambda path: path.stem)
def test_further_cases_repeat_tensorflow(config, tmp_path, monkeypatch):
    expected = case(config.stem)
    detector = import_variables(config, expected["variables"], tmp_path, monkeypatch)
    assert_repeats(detector, DEMO_PHOTO, expected)
    shutil.rmtree(tmp_path)


def test_every_weight_is_accounted_for(tmp_path, monkeypatch):
    given, mean = (
        case("ssdlite")["variables"],
        "FeatureExtractor/MobilenetV2/Conv/BatchNorm/moving_mean",
    )
    for variables, message in (
        ({**given, "Extra/weights": [3]}, "no place for Extra/weights"),
        ({k: v for k, v in given.items() if k != mean}, f"no variable {mean}"),
        (
            {k: v for k, v in given.items() if "conv_7/project/w" not in k},
            "expanded_conv_7/project",
        ),
        ({**given, "BoxPredictor_2/ClassPredictor/biases": [20]}, r"biases has the shape \[20\]"),
    ):
        with pytest.raises(BoxwrightError, match=message):
            import_variables(CASES / "ssdlite.config", variables, tmp_path, monkeypatch)
    assert not (tmp_path / "model").exists()


def test_older_releases_clip_first(ssd, tmp_path):
    def worst_overlap(**options):
        found = boxwright.import_model(ssd, tmp_path / "model", overwrite=True, **options)(
            ssd / "wide.png", score=0
        )
        same = np.equal.outer(found.labels, found.labels)
        return np.triu(boxwright.core.boxes.iou(found.boxes, found.boxes) * same, 1).max()

    assert worst_overlap(clip_before_nms=True) <= 0.6 < worst_overlap()


def test_the_latest_checkpoint_of_a_training_folder(tmp_path):
    for step in (9, 200, 1000):
        (tmp_path / f"model.ckpt-{step}.index").touch()
    (tmp_path / "graph.pbtxt").write_text("node { name: 'item' }")
    assert find_weights(tmp_path).name == "model.ckpt-1000.index"
    assert find_weights(tmp_path / "model.ckpt-9").name == "model.ckpt-9.index"
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "C:\\\\old\\\\model.ckpt-200"')
    assert find_weights(tmp_path).name == "model.ckpt-200.index"


def test_every_shared_config_builds_or_names_what_is_unsupported(shared):
    configs = sorted(shared.rglob("*.config"))
    assert len(configs) > 20
    for path in configs:
        kind = re.search(r"type: *['\"]((ssd|faster)_[\w-]+)", path.read_text())[1]
        if re.fullmatch(r"ssd_mobilenet.*|faster_rcnn_resnet\d+(_keras)?", kind):
            pipeline = read_pipeline(path)
            with torch.device("meta"):
                build_network(pipeline.spec, pipeline.classes)
        else:
            with pytest.raises(BoxwrightError, match=rf"line \d+: type: {kind} is not supported"):
                read_pipeline(path)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("max_total_detections: 50", "soft_nms_sigma: 0.5", "soft_nms_sigma"),
        ("depth_multiplier: 1", "use_explicit_padding: true", "use_explicit_padding"),
        ("num_classes: 3", "num_classes: 3 new_feature {}", "ssd.new_feature"),
        ("width: 224", "resize_method: AREA", "resize_method"),
        ("scale: true", "scale: true epsilon: 0.01", "epsilon"),
        ("score_converter: SIGMOID", "", "IDENTITY"),
        ("aspect_ratios: [1, 2, 0.5]", "aspect_ratios: 1 height_stride: 8", "height_stride"),
    ],
)
def test_a_field_that_would_change_detections_is_refused(old, new, named, tmp_path):
    (tmp_path / "a.config").write_text((CASES / "ssdlite.config").read_text().replace(old, new))
    with pytest.raises(BoxwrightError, match=rf"a\.config, line \d+: .*{named}.* not supported"):
        read_pipeline(tmp_path / "a.config")


def test_an_imported_model_fine_tunes_from_records(shared, ssd, tmp_path):
    boxwright.import_model(ssd, tmp_path / "imported")
    records = shared / "raccoon/data/test.record"
    shutil.copy(records, tmp_path / "raccoons.record")
    boxwright.train(
        tmp_path / "raccoons.record", tmp_path / "tuned", model=tmp_path / "imported", epochs=6
    )
    history = (tmp_path / "tuned/metrics.jsonl").read_text().splitlines()
    assert json.loads(history[-1])["loss"] < 0.9 * json.loads(history[0])["loss"]


def test_training_from_a_config_lists_what_it_leaves(ssd, shapes, tmp_path, caplog):
    caplog.set_level("INFO")
    config = ssd / "pipeline.config"
    config.write_text(config.read_text().replace("batch_size: 1", "batch_size: 4 num_steps: 9"))
    spec = boxwright.train(shapes, tmp_path / "model", model=config, epochs=1).info.spec
    assert (spec.extractor.depth_multiplier, spec.input.size) == (0.25, (300, 300))
    assert (spec.training.optimizer, spec.training.learning_rate, spec.training.batch_size) == (
        "sgd",
        3e-4,
        4,
    )
    assert re.search("not taken over: .*num_steps.*loss", caplog.text)


@pytest.mark.parametrize("kind", ["index", "data", "object graph", "frozen", "config"])
def test_damaged_files_are_read_or_refused_with_a_place(kind, shared, tmp_path):
    folder = unpack(shared, "ssd_mobilenet_v2_keras", tmp_path)
    index, rng = folder / "checkpoint/ckpt-0.index", np.random.default_rng(0)
    path = {"index": index, "config": folder / "pipeline.config", "frozen": folder / "a.pb"}.get(
        kind, index.with_suffix(".data-00000-of-00001")
    )
    if kind == "frozen":
        packed = shared / "tfod/ssd_mobilenet_v2.frozen_inference_graph.pb.xz"
        path.write_bytes(lzma.decompress(packed.read_bytes()))
    whole, refused = path.read_bytes(), 0
    for trial in range(400 if kind == "config" else 24):
        content = bytearray(whole)
        at = int(rng.integers(len(whole) - 50_000 if kind == "object graph" else 0, len(whole)))
        content[at : None if trial % 3 == 0 else at + 1] = [rng.choice(list(b'\x7f\x00-9e{}["0 '))]
        path.write_bytes(content)
        try:
            if kind == "config":
                read_pipeline(path)
            else:
                [
                    read()
                    for read in read_variables(path if kind == "frozen" else index, False).values()
                ]
        except BoxwrightError as error:
            assert re.match(rf"{re.escape(str(path))}, (offset|line) \d+: ", str(error)), error
            refused += 1
    assert refused >= 6
