import hashlib
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
import torchvision
from support import DEMO_PHOTO, assert_same_detections, cli, write_shapes
from torchvision_peers import as_tensor, freeze_norms, seeded

import boxwright
from boxwright import BoxwrightError
from boxwright.core.published import PUBLISHED, cache_folder
from boxwright.importers.torchvision.architectures import ARCHITECTURES

SSDLITE = "ssdlite320_mobilenet_v3_large"
SMALL = "fasterrcnn_mobilenet_v3_large_320_fpn"


def as_published(model):
    """The first COCO weights: frozen batch norm with eps 0, under older key names."""
    freeze_norms(model, eps=0.0)
    older = partial(re.sub, r"(_blocks\.\d)\.0\.|(head\.conv)\.0\.0\.", r"\1\2.")
    return {older(name): tensor for name, tensor in model.state_dict().items()}


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_imported_model_repeats_torchvision(arch, photos, tmp_path):
    photos = photos[:1] if "resnet" in arch else photos
    model = seeded(arch, photos)
    weights = as_published(model) if arch == "fasterrcnn_resnet50_fpn" else model.state_dict()
    torch.save(weights, tmp_path / "weights.pth")
    given = arch if arch.startswith("fasterrcnn_mobilenet") else None
    detector = boxwright.import_model(tmp_path / "weights.pth", tmp_path / "model", arch=given)

    labels = set()
    for photo in photos:
        with torch.no_grad():
            (wanted,) = model([as_tensor(photo)])
        assert len(wanted["scores"]) > 20
        labels |= set(wanted["labels"].tolist())
        assert wanted["scores"].max() - wanted["scores"].min() > 0.02
        expected = (wanted["boxes"].numpy(), wanted["scores"].numpy(), wanted["labels"] - 1)
        found, cap = detector(photo, score=0), detector.info.spec.output.max_detections
        compare = partial(assert_same_detections, found, detector.classes, *expected, cap=cap)
        if arch.startswith("fasterrcnn_mobilenet"):
            # The runtime's mean of a large map rounds differently on each processor. These seeded
            # weights magnify that to 0.16 pixels on AVX2, and it can tip a near tie in an NMS.
            compare(except_for=10)
            compare(pixels=0.5, score=3e-3, except_for=1)
        else:
            compare()
    assert len(labels) > 1
    if arch == "fasterrcnn_resnet50_fpn":
        assert detector.info.spec.extractor.norm_eps == 0


@pytest.fixture(scope="module")
def small_weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "checkpoint.pth"
    weights = {f"module.{k}": v for k, v in seeded(SMALL, [DEMO_PHOTO], 3).state_dict().items()}
    torch.save({"model": weights, "epoch": 3}, path)
    return path


def test_mobilenet_faster_rcnns_need_their_name(small_weights, tmp_path):
    with pytest.raises(BoxwrightError, match="say which with --arch"):
        boxwright.import_model(small_weights, tmp_path)
    with pytest.raises(BoxwrightError, match="is not ssd300_vgg16"):
        boxwright.import_model(small_weights, tmp_path, arch="ssd300_vgg16")


def test_import_command_then_fine_tuning(small_weights, tmp_path):
    (tmp_path / "names.txt").write_text("__background__\r\ndisc\r\nsquare\r\n")
    options = ("--arch", SMALL, "--classes", tmp_path / "names.txt", "--out", tmp_path / "imported")
    assert cli("import", small_weights, *options).returncode == 0
    assert boxwright.load(tmp_path / "imported").classes == ("disc", "square")
    with pytest.raises(BoxwrightError, match="already holds a model"):
        boxwright.import_model(small_weights, tmp_path / "imported", arch=SMALL)

    (tmp_path / "quick.toml").write_text('base = "imported"\nsecond_stage.loss.samples = 32\n')
    data, out = write_shapes(tmp_path / "data", 4), tmp_path / "tuned"
    tuned = boxwright.train(data, out, model=tmp_path / "quick.toml", size=96, epochs=2)
    assert tuned.info.provenance["start"] == "imported"

    (out / "notes.txt").write_text("mine")
    boxwright.import_model(small_weights, out, arch=SMALL, overwrite=True)
    left = sorted(path.name for path in out.glob("[!.]*"))  # with no report or checkpoint
    assert left == ["model.json", "model.onnx", "notes.txt", "weights.safetensors"]


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_files_that_are_not_detectors_are_refused(small_weights, tmp_path):
    path = tmp_path / "file.pth"
    torch.save({"model": Payload(tmp_path / "ran")}, path)
    with pytest.raises(BoxwrightError, match="plain weights"):
        boxwright.import_model(path, tmp_path / "out")
    assert not (tmp_path / "ran").exists()

    path.write_bytes(small_weights.read_bytes()[:5000])
    with pytest.raises(BoxwrightError, match="cut short"):
        boxwright.import_model(path, tmp_path / "out")

    torch.save(torch.nn.Linear(2, 2).state_dict(), path)
    with pytest.raises(BoxwrightError, match="none of the torchvision detectors"):
        boxwright.import_model(path, tmp_path / "out")

    weights = torch.load(small_weights)["model"]
    torch.save(weights | {"module.roi_heads.mask_head.0.weight": torch.zeros(1)}, path)
    with pytest.raises(BoxwrightError, match="mask_head"):
        boxwright.import_model(path, tmp_path / "out", arch=SMALL)


def test_published_table_is_torchvisions():
    for model in PUBLISHED.values():
        theirs = torchvision.models.get_model_weights(model.architecture).COCO_V1
        assert theirs.url == f"https://download.pytorch.org/models/{model.file}"
        assert theirs.meta["_metrics"]["COCO-val2017"]["box_map"] == pytest.approx(
            100 * model.coco_ap
        )


def test_published_model_is_downloaded_checked_and_cached(tmp_path, monkeypatch):
    served = tmp_path / "served"
    served.mkdir()
    torch.save(seeded(SSDLITE, [DEMO_PHOTO], 91).state_dict(), served / "bad-00000000.pth")
    content = (served / "bad-00000000.pth").read_bytes()
    good = f"good-{hashlib.sha256(content).hexdigest()[:8]}.pth"
    (served / good).write_bytes(content)
    name = "ssdlite320-coco"

    def load(file):
        monkeypatch.setitem(PUBLISHED, name, PUBLISHED[name]._replace(file=file))
        return boxwright.load(name)

    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("BOXWRIGHT_MIRROR", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(BoxwrightError, match="cannot download"):
            load("absent-00000000.pth")
        with pytest.raises(BoxwrightError, match="SHA-256"):
            load("bad-00000000.pth")
        assert not cache_folder(name).exists()
        assert load(good).classes[:3] == ("person", "bicycle", "car")
        server.shutdown()
    assert len(load(good)(DEMO_PHOTO, score=0)) == 300  # with the server gone
