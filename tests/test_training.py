import json
import os
import re
import shutil

import msgspec
import pytest
import torch
from safetensors.torch import save_file
from support import cli, write_shapes
from torch.overrides import TorchFunctionMode

import boxwright
from boxwright import BoxwrightError
from boxwright.core.model_folder import EMBEDDED, read_info
from boxwright.core.presets import preset
from boxwright.core.specs import TimmSpec
from boxwright.networks.build import build_network, inherit, load_network
from boxwright.networks.extractors import build_extractor
from boxwright.training import budget
from boxwright.training.kernels import FastKernels
from boxwright.training.muon import Muon
from boxwright.training.run_folder import RunState


def test_train_command_learns_and_keeps_its_final_weights(shapes, unseen, tmp_path):
    done = cli("train", shapes, "--out", tmp_path, "--epochs", 25, "--size", 96, "--no-flip")
    assert done.returncode == 0, done.stderr
    assert re.search(r"holding out \d of 24", done.stderr) and "undertrained" not in done.stderr
    assert "measured before the hold-out joined" in done.stdout
    detector = boxwright.load(tmp_path)
    assert boxwright.evaluate(detector, unseen).ap50 > 0.9
    assert sorted(detector(unseen / "000.png").labels) == ["disc", "square"]
    assert len(detector(unseen / "011.png")) == 0

    history = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert detector.info.metrics["ap"] == history[-1]["ap"]
    assert detector.info.provenance["steps"] > history[-1]["step"]
    assert "Learning curves" in (tmp_path / "report.html").read_text()
    assert not detector.info.spec.training.augment.flip

    weights = (tmp_path / "weights.safetensors").read_bytes()
    with pytest.raises(BoxwrightError, match="already holds a model"):
        boxwright.train(shapes, tmp_path, epochs=1)
    with pytest.raises(BoxwrightError, match="no such model"):
        boxwright.train(shapes, tmp_path, model="typo", overwrite=True)
    with pytest.raises(BoxwrightError, match="needs this model"):
        boxwright.train(shapes, tmp_path, model=tmp_path, overwrite=True)
    for changed in ({"model": "faster-rcnn"}, {"val": unseen}):
        with pytest.raises(BoxwrightError, match="began with"):
            boxwright.train(shapes, tmp_path, resume=True, **changed)
    boxwright.train(shapes, tmp_path, resume=True)  # finished, so nothing to do
    assert (tmp_path / "weights.safetensors").read_bytes() == weights


def test_two_stage_models_learn(shapes, unseen, tmp_path):
    faster = boxwright.train(shapes, tmp_path / "faster", model="faster-rcnn", epochs=25, size=96)
    assert boxwright.evaluate(faster, unseen).ap50 > 0.9
    assert len(faster(unseen / "000.png", max_proposals=1, score=0.3)) == 1

    boxes = tmp_path / "boxes.jsonl"
    assert (
        cli("propose", unseen, "--model", faster.folder, "--top", 50, "--json", boxes).returncode
        == 0
    )
    by_file = json.loads(cli("eval", unseen, "--proposals", boxes, "--json", "-").stdout)
    by_rpn = boxwright.evaluate_proposals(boxwright.load_proposer("rpn", faster.folder), unseen)
    assert by_file["recall"]["0.7"]["20"] == by_rpn.recall["0.7"]["20"] > 0.9

    (tmp_path / "fast.toml").write_text('base = "fast-rcnn"\nproposals = 100')
    options = {"model": tmp_path / "fast.toml", "epochs": 25, "size": 96}
    with pytest.raises(BoxwrightError, match="has no proposals for"):
        boxwright.train(shapes, tmp_path / "fast", proposals=boxes, **options)
    fast = boxwright.train(shapes, tmp_path / "fast", proposals=faster.folder, **options)
    assert boxwright.evaluate(boxwright.load(fast.folder, proposals=boxes), unseen).ap50 > 0.8
    shutil.rmtree(faster.folder)  # the cascade has its own copy
    assert boxwright.evaluate(boxwright.load(fast.folder), unseen).ap50 > 0.8


def test_schedule_ends_inside_the_budget_when_the_machine_slows(monkeypatch):
    now = 10.0
    monkeypatch.setattr(budget.time, "monotonic", lambda: now)
    state = RunState(info=read_info(EMBEDDED), seed=0, minutes=2, epochs=None, fingerprint="")
    clock = budget.Budget(state, steps_per_epoch=10, started=0)
    clock.validation_seconds = 3
    while state.progress < 1:
        before, seconds = state.progress, 0.2 if now < 60 else 0.9
        now += seconds
        clock.advance(seconds)
        assert 0 < state.progress - before < 0.03
    assert 110 < now < 120 - clock.validation_seconds


def test_fine_tuning_keeps_the_rows_of_matching_classes():
    info, parent = read_info(EMBEDDED), load_network(EMBEDDED)
    network = build_network(info.spec, 4).eval()
    inherit(network, ["okapi", "Person", "cat", "Sofa"], EMBEDDED)
    image = torch.rand(1, 3, 96, 96) * 255
    ours, theirs = network(image), parent(image)
    rows = [info.classes.index(name) for name in ("person", "cat", "couch")]
    torch.testing.assert_close(ours.codes, theirs.codes)
    torch.testing.assert_close(ours.logits[..., 1:], theirs.logits[..., rows], atol=1e-4, rtol=1e-4)
    assert ours.logits[..., 0].sigmoid().max() < 0.05


def test_extractor_weights_from_the_hub_or_a_file(tmp_path):
    import timm

    classifier = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    save_file(classifier.state_dict(), tmp_path / "local.safetensors")
    image = torch.rand(1, 3, 64, 64)
    for weights in ("imagenet", tmp_path / "local.safetensors"):
        extractor = build_extractor(TimmSpec("resnet18.a1_in1k"), (64, 64), weights).eval()
        torch.testing.assert_close(extractor(image)[-1], classifier.forward_features(image))
    with pytest.raises(BoxwrightError, match="similar names are resnet"):
        build_extractor(TimmSpec("resnet1B"), (64, 64), "random")


def test_unusable_pictures_are_named_and_do_not_stop_the_run(tmp_path, caplog):
    data = write_shapes(tmp_path / "data", 8)
    (data / "000.png").unlink()
    os.truncate(data / "001.png", 2000)
    boxwright.train(data, tmp_path / "model", val=data, epochs=1, size=64)
    assert "000.png: no such file" in caplog.text and "001.png: cannot be read" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("training.learning_rat = 1", "unknown field `learning_rat`"),
        ("input.size = [5, 5]", r"input\.size"),
        ("extractor.strides = [16, 32]", "lists 3 maps"),
        ("[", "not a TOML"),
    ],
)
def test_a_wrong_spec_file_is_explained(content, message, shapes, tmp_path):
    (tmp_path / "spec.toml").write_text(content)
    with pytest.raises(BoxwrightError, match=message):
        boxwright.train(shapes, tmp_path / "out", model=tmp_path / "spec.toml", weights="random")


def test_the_spec_says_which_vgg_layers_feed_the_heads():
    spec = preset("ssd300-vgg16").extractor
    extractor = build_extractor(
        msgspec.structs.replace(spec, layers=("conv3_3", "conv5_3")), (64, 64), "random"
    )
    assert [m.shape[1:3] for m in extractor(torch.zeros(1, 3, 64, 64))] == [(256, 16), (512, 4)]


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("shape", [(24, 96, 1, 1), (96, 24)])
def test_muon_steps_along_the_gradients_polar_factor(shape, half):
    torch.manual_seed(0)
    weight = torch.nn.Parameter(torch.zeros(shape))
    weight.grad = torch.randn(shape)
    Muon([{"params": [weight], "lr": 1.0, "weight_decay": 0.0}], half).step()
    left, _, right = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
    assert torch.cosine_similarity(-weight.flatten(), (left @ right).flatten(), dim=0) > 0.97
    assert 0.14 < weight.square().mean().sqrt() < 0.26


@pytest.mark.parametrize(("side", "stride", "detour"), [(3, 2, True), (5, 1, True), (3, 1, False)])
def test_slow_bfloat16_convolutions_run_in_float32(side, stride, detour):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(8, 8, side, stride, groups=8)
    maps, seen = torch.randn(2, 8, 12, 12).bfloat16().requires_grad_(), []

    class Noting(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if function is torch.conv2d:
                seen.append(result.dtype)
            return result

    def gradients(output):
        return torch.autograd.grad(output.float().square().sum(), [maps, *layer.parameters()])

    with Noting(), FastKernels(), torch.autocast("cpu", torch.bfloat16):
        output = layer(maps)
    assert (seen, output.dtype) == ([torch.float32 if detour else torch.bfloat16], torch.bfloat16)
    for found, wanted in zip(gradients(output), gradients(layer(maps.float())), strict=True):
        assert (found - wanted).norm() < 0.02 * wanted.norm()


def test_fast_pooling_changes_no_gradient():
    torch.manual_seed(0)
    extractor = build_extractor(preset("ssd").extractor, (64, 64), "random").double()
    images = torch.rand(2, 3, 64, 64).double()

    def gradients():
        loss = extractor(images)[-1].square().mean()
        return torch.autograd.grad(loss, list(extractor.parameters()))

    plain = gradients()
    with FastKernels():
        torch.testing.assert_close(gradients(), plain)
