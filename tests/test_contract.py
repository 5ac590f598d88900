"""What every preset, over any extractor, has to do."""

import numpy as np
import pytest
import torch
from support import DEMO_PHOTO, assert_same_detections, eager, save, target
from torch import nn

import boxwright
from boxwright.core.detections import Detections
from boxwright.core.images import read_pixels
from boxwright.core.presets import PRESETS, preset
from boxwright.core.spec_edits import override, resized
from boxwright.core.specs import DeepBoxSpec, FasterRcnnSpec, FastRcnnSpec
from boxwright.engine.model import graph_inputs
from boxwright.networks.build import build_network, load_network
from boxwright.networks.parts.predictors import ClassRows
from boxwright.training.freezing import freeze

FAMILIES = ["resnet18", "convnext_atto", "efficientnet_lite0"]
MODELS = [
    *(name for name, (_, spec) in PRESETS.items() if not isinstance(spec, DeepBoxSpec)),
    *(f"{recipe}:{name}" for recipe in ("ssd", "faster-rcnn") for name in FAMILIES),
    "ssd:vit_tiny_patch16_224",
    "ssd:swin_tiny_patch4_window7_224",
]
CLASSES = ("a", "b", "c")
PROPOSALS = np.array([[0, 0, 6, 5], [1, 2, 60, 70], [20, 3, 90, 40]], np.float32)


class FixedProposer(boxwright.Proposer):
    def __init__(self, boxes):
        self.boxes = boxes

    def propose(self, picture, name, top, threads):
        count = len(self.boxes)
        return Detections(self.boxes, np.ones(count, np.float32), ["object"] * count, 0, 0)


def small(name):
    """Smaller inputs and fewer regions, where the architecture allows, to keep the test quick."""
    spec = preset(name)
    if isinstance(spec, FasterRcnnSpec):
        fewer = {"rpn": {"proposals": 8}, "second_stage": {"loss": {"samples": 4}}}
        spec = override(spec, fewer | {"output": {"score_floor": 0.001}}, name)
    return spec if name.startswith(("ssd300", "ssd512")) else resized(spec, 128)


@torch.no_grad()
def vary(network, spec):
    """Untrained predictors give every anchor the same score, and ties prove nothing."""

    def scale(layer, inputs):
        if layer not in done:
            done.add(layer)
            layer.weight.normal_()
            spread = 1.2 if isinstance(layer, ClassRows) else 0.3
            layer.weight.mul_(spread / (layer.forward(*inputs) - layer.bias.mean()).std())

    done = set()
    hooks = [
        layer.register_forward_pre_hook(scale)
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Conv2d | nn.Linear) and {"boxes", "classes"} & set(name.split("."))
    ]
    eager(
        network, spec, DEMO_PHOTO, proposals=PROPOSALS if isinstance(spec, FastRcnnSpec) else None
    )
    for hook in hooks:
        hook.remove()


@pytest.mark.parametrize("name", MODELS)
def test_learns_saves_loads_and_compiles(name, tmp_path):
    torch.manual_seed(0)
    spec = small(name)
    network = build_network(spec, len(CLASSES))

    # One picture at a time for VGG, which has no batch norm and is slow.
    images = torch.rand(1 if "vgg" in name else 2, 3, *spec.input.size) * 255
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 1
    for boxes in ([[10, 20, 100, 110]], []):
        targets = [target(boxes, [1] * len(boxes), spec.input.size, PROPOSALS)] * len(images)
        total = sum(network.train().losses(images, targets).values())
        assert total.isfinite() and total > 0
        if "vgg" not in name:
            total.backward()
            assert all(p.grad is None or p.grad.isfinite().all() for p in network.parameters())

    vary(network.eval(), spec)
    save(network, spec, CLASSES, tmp_path)
    loaded = load_network(tmp_path)
    for key, tensor in network.state_dict().items():
        assert torch.equal(loaded.state_dict()[key], tensor), key

    proposals = PROPOSALS if isinstance(spec, FastRcnnSpec) else None
    proposer = None if proposals is None else FixedProposer(proposals)
    detector = boxwright.load(tmp_path, proposals=proposer)
    photo = read_pixels(DEMO_PHOTO)
    wide, tall, tiny = photo[60:160], photo[:, 100:200], photo[100:107, 100:109]
    for picture in [wide] if name.startswith(("ssd300", "ssd512")) else [wide, tall, tiny]:
        expected = eager(loaded, spec, picture, proposals=proposals)
        assert len(expected[0]) > 0
        assert_same_detections(
            detector(picture, score=0), CLASSES, *expected, cap=spec.output.max_detections
        )

    nothing = detector(tiny, score=1)
    assert (nothing.boxes.shape, nothing.scores.shape, nothing.labels) == ((0, 4), (0,), [])
    if proposer:
        proposer.boxes = PROPOSALS[:0]
        assert len(detector(photo, score=0)) == 0


@pytest.mark.parametrize(
    "name",
    [*(name for name in PRESETS if "deepbox" in name), "deepbox:resnet18", "fast-deepbox:resnet18"],
)
def test_deepbox_learns_saves_loads_and_compiles(name, tmp_path):
    torch.manual_seed(0)
    spec = override(small(name), {"loss": {"samples": 8}, "window_loss": {"samples": 8}}, name)
    network = build_network(spec, 1)
    images = torch.rand(2, 3, *spec.input.size) * 255
    for boxes in ([[10, 20, 100, 110]], []):
        second_stage = target(boxes, [0] * len(boxes), spec.input.size, PROPOSALS)
        loss = network.losses(images, [second_stage, second_stage._replace(proposals=None)])[
            "class"
        ]
        loss.backward()
        assert loss.isfinite() and loss > 0

    network.objectness.weight.data *= 30
    save(network.eval(), spec, ["object"], tmp_path)
    photo = read_pixels(DEMO_PHOTO)
    found = boxwright.load_proposer(tmp_path, proposals=FixedProposer(PROPOSALS))(photo)
    given = graph_inputs(photo, {"proposals": PROPOSALS}, spec.input)
    image, boxes = torch.tensor(given["image"]), torch.tensor(given["proposals"])
    scores = load_network(tmp_path)(image, [boxes]).softmax(1)[:, 0].detach().numpy()
    assert_same_detections(found, ["object"], PROPOSALS, scores, [0, 0, 0], score=1e-4)


@pytest.mark.parametrize("name", ["ssd", "faster-rcnn-resnet50", "ssd:efficientnet_lite0"])
def test_freezing_changes_no_output_and_stops_at_its_stride(name):
    torch.manual_seed(0)
    spec = small(name)
    network = build_network(spec, 2).eval()
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for tensor in (norm.running_mean, norm.running_var, norm.weight, norm.bias):
                tensor.data.uniform_(0.5, 1)
    images = torch.rand(2, 3, *spec.input.size)
    before = network.extractor(images)
    weights = list(network.extractor.parameters())

    freeze(network, spec)
    for ours, theirs in zip(network.extractor(images), before, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4 * theirs.abs().max().item())
    assert not weights[0].requires_grad and weights[-1].requires_grad
