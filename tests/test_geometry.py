"""Boxes, anchors, coders, NMS and crops, against peers and properties."""

import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.image_list import ImageList

from boxwright.core import boxes as geometry
from boxwright.core.presets import preset
from boxwright.core.specs import CropSpec, OffsetCoderSpec, OutputSpec
from boxwright.networks.build import build_network
from boxwright.networks.parts import boxes as tensors
from boxwright.networks.parts.anchors import tile_anchors
from boxwright.networks.parts.coder import DistanceCoder, OffsetCoder
from boxwright.networks.parts.crops import crop_regions
from boxwright.networks.parts.nms import Limits, suppress

seeds = st.integers(0, 2**31)


def random_boxes(rng, count):
    return torch.tensor(geometry.from_xywh(rng.uniform((0, 0, 2, 2), 60, (count, 4))))


@given(seeds)
def test_overlaps_equal_torchvisions(seed):
    rng = np.random.default_rng(seed)
    first, second = random_boxes(rng, 5), random_boxes(rng, 7)
    wanted = torchvision.ops.box_iou(first, second)
    np.testing.assert_allclose(geometry.iou(first.numpy(), second.numpy()), wanted)
    torch.testing.assert_close(tensors.iou(first[:, None], second), wanted)
    torch.testing.assert_close(
        tensors.generalised_iou(first[:, None], second),
        torchvision.ops.generalized_box_iou(first, second),
    )


@given(seeds)
def test_coders_round_trip(seed):
    rng = np.random.default_rng(seed)
    anchors, boxes = random_boxes(rng, 9), random_boxes(rng, 9)
    coder = OffsetCoder(OffsetCoderSpec())
    torch.testing.assert_close(coder.decode(coder.encode(boxes, anchors), anchors), boxes)
    around = anchors + torch.tensor(rng.uniform(0, 20, (9, 4)) * [-1, -1, 1, 1])
    coder = DistanceCoder()
    torch.testing.assert_close(coder.decode(coder.encode(around, anchors), anchors), around)


def test_offset_code_of_a_worked_example():
    anchor, box = torch.tensor([0.0, 0, 10, 20]), torch.tensor([1.0, 0, 21, 10])
    wanted = torch.tensor([10 * 0.6, 10 * -0.25, 5 * np.log(2), 5 * np.log(0.5)]).float()
    torch.testing.assert_close(OffsetCoder(OffsetCoderSpec()).encode(box, anchor), wanted)


@given(seeds, st.booleans(), st.integers(1, 40))
def test_suppression_equals_batched_nms(seed, shared, cap):
    rng = np.random.default_rng(seed)
    boxes = random_boxes(rng, 90).view(3, 30, 4)
    boxes = boxes[:1].expand(3, -1, -1) if shared else boxes
    scores = torch.tensor(rng.random((3, 30)))
    limits = Limits(torch.tensor([0.3]), torch.tensor([0.4]), torch.tensor([cap]))
    found = suppress(
        boxes[0] if shared else boxes, scores, limits, torch.empty(1, 0, 9999, 9999), OutputSpec()
    )

    classes, above = torch.arange(3)[:, None].expand(3, 30), scores > 0.3
    kept = torchvision.ops.batched_nms(boxes[above], scores[above], classes[above], 0.4)[:cap]
    assert torch.equal(found.boxes, boxes[above][kept])
    assert torch.equal(found.classes, classes[above][kept])


@pytest.mark.parametrize(("name", "count"), [("ssd300-vgg16", 8732), ("ssd512-vgg16", 24564)])
def test_paper_ssd_has_the_papers_number_of_default_boxes(name, count):
    spec = preset(name)
    with torch.no_grad():
        codes, logits, anchors = build_network(spec, 20)(torch.zeros(1, 3, *spec.input.size))
    assert (codes.shape, logits.shape, anchors.shape) == ((1, count, 4), (1, count, 21), (count, 4))


def test_default_boxes_equal_torchvisions():
    image, maps = (
        torch.zeros(1, 3, 300, 300),
        [torch.zeros(1, 1, n, n) for n in (38, 19, 10, 5, 3, 1)],
    )
    peer = DefaultBoxGenerator(
        [[2], [2, 3], [2, 3], [2, 3], [2], [2]],
        scales=[0.1, 0.2, 0.37, 0.54, 0.71, 0.88, 1.05],
        steps=[8, 16, 32, 64, 100, 300],
        clip=False,
    )
    ours = torch.cat(tile_anchors(preset("ssd300-vgg16").anchors, image, maps))
    (theirs,) = peer(ImageList(image, [(300, 300)]), maps)
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_faster_rcnn_anchors_are_the_papers():
    spec = preset("faster-rcnn-vgg16").rpn.anchors
    (anchors,) = tile_anchors(spec, torch.zeros(1, 3, 32, 48), [torch.zeros(1, 1, 2, 3)])
    assert anchors.shape == (2 * 3 * 9, 4)
    assert anchors[0].tolist() == [-84, -40, 100, 56]  # (-84, -40, 99, 55) in inclusive pixels
    assert anchors[9].tolist() == [-68, -40, 116, 56]


@given(seeds)
def test_crop_and_resize_samples_tensorflows_grid(seed):
    rng = np.random.default_rng(seed)
    features, canvas = torch.tensor(rng.random((1, 2, 8, 11))), torch.zeros(1, 3, 120, 170).double()
    (box,) = random_boxes(rng, 1)
    regions = torch.cat([torch.zeros(1), box])[None]
    crops, _ = crop_regions(CropSpec("resize", size=4), [features], [16], regions, canvas)

    xs = torch.linspace(box[0] / 170, box[2] / 170, 4).double()
    ys = torch.linspace(box[1] / 120, box[3] / 120, 4).double()
    grid = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1)[None] * 2 - 1
    wanted = torch.nn.functional.grid_sample(features, grid, align_corners=True)
    torch.testing.assert_close(crops, wanted, atol=1e-5, rtol=0)
