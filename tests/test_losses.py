"""The losses against the papers' equations, written out in plain Python."""

import math

import numpy as np
import pytest
import torch
from support import target

from boxwright.core import specs
from boxwright.core.boxes import from_xywh
from boxwright.networks.parts.coder import DistanceCoder, DistributionCoder, OffsetCoder
from boxwright.networks.parts.losses import MultiboxLoss, QualityLoss, SampledLoss
from boxwright.networks.parts.matcher import BACKGROUND, IGNORED, match_by_quality
from boxwright.networks.parts.sampler import balanced_sample

SSD_CODER = OffsetCoder(specs.OffsetCoderSpec())


def iou(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def entropy(logits, label):
    return math.log(sum(map(math.exp, logits))) - logits[label]


def box_error(code, box, anchor, weights, knee):
    width, height = anchor[2] - anchor[0], anchor[3] - anchor[1]
    wanted = (
        (box[0] + box[2] - anchor[0] - anchor[2]) / 2 / width,
        (box[1] + box[3] - anchor[1] - anchor[3]) / 2 / height,
        math.log((box[2] - box[0]) / width),
        math.log((box[3] - box[1]) / height),
    )
    gaps = [abs(c - w * weight) for c, w, weight in zip(code, wanted, weights, strict=True)]
    return sum(gap**2 / 2 / knee if gap < knee else gap - knee / 2 for gap in gaps)


def scene(seed, classes):
    """Three objects, and anchors both near them and anywhere."""
    rng = np.random.default_rng(seed)
    truth = from_xywh(rng.uniform((0, 0, 30, 30), 60, (3, 4)))
    near = np.repeat(truth, 8, axis=0) + rng.normal(0, 5, (24, 4))
    anchors = np.concatenate([near, from_xywh(rng.uniform((-10, -10, 8, 8), 80, (150, 4)))])
    return rng, truth, rng.integers(classes, size=3).tolist(), anchors


def floats(array):
    return torch.tensor(array, dtype=torch.float32)


@pytest.mark.parametrize("seed", range(5))
def test_multibox_loss(seed):
    rng, truth, labels, anchors = scene(seed, classes=4)
    codes, logits = rng.normal(size=(2, len(anchors), 4)), rng.normal(size=(2, len(anchors), 5))
    pictures = [(truth, labels), (truth[:1], labels[:1])]

    confidence = location = matched = 0
    for picture, (boxes, classes) in enumerate(pictures):
        pairs = [(iou(b, a), g, n) for g, b in enumerate(boxes) for n, a in enumerate(anchors)]
        match = {}
        for _, g, n in sorted(pairs, reverse=True):
            if n not in match and g not in match.values():
                match[n] = g
        for overlap, g, n in sorted(pairs, reverse=True):
            if overlap >= 0.5:
                match.setdefault(n, g)
        rest = [entropy(row, 4) for n, row in enumerate(logits[picture]) if n not in match]
        confidence += sum(sorted(rest, reverse=True)[: 3 * len(match)])
        for n, g in match.items():
            confidence += entropy(logits[picture, n], classes[g])
            location += box_error(codes[picture, n], boxes[g], anchors[n], (10, 10, 5, 5), 1)
        matched += len(match)

    loss = MultiboxLoss(specs.MultiboxLossSpec(), SSD_CODER)
    terms = loss(floats(codes), floats(logits), floats(anchors), [target(*p) for p in pictures])
    assert terms["class"].item() == pytest.approx(confidence / matched, rel=1e-4)
    assert terms["box"].item() == pytest.approx(location / matched, rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_rpn_loss(seed):
    """There are fewer anchors than the sample holds, so all that count are in it."""
    rng, truth, _, anchors = scene(seed, classes=1)
    codes, logits = rng.normal(size=(len(anchors), 4)), rng.normal(size=(len(anchors), 2))

    inside = [n for n, a in enumerate(anchors) if min(a) >= 0 and a[2] <= 130 and a[3] <= 120]
    best = {max(inside, key=lambda n, box=box: iou(box, anchors[n])) for box in truth}
    objectness, location = [], 0
    for n in inside:
        box = max(truth, key=lambda box, n=n: iou(box, anchors[n]))
        if iou(box, anchors[n]) >= 0.7 or n in best:
            objectness.append(entropy(logits[n], 0))
            location += box_error(codes[n], box, anchors[n], (1, 1, 1, 1), 1 / 9)
        elif iou(box, anchors[n]) < 0.3:
            objectness.append(entropy(logits[n], 1))

    loss = SampledLoss(specs.SampledLossSpec(), OffsetCoder(specs.OffsetCoderSpec((1, 1, 1, 1))))
    targets = [target(truth, [0] * 3, size=(120, 130))]
    terms = loss(floats(codes[None]), floats(logits[None]), floats(anchors), targets)
    assert terms["class"].item() == pytest.approx(np.mean(objectness), rel=1e-4)
    assert terms["box"].item() == pytest.approx(location / len(objectness), rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_second_stage_loss(seed):
    rng, truth, labels, proposals = scene(seed, classes=4)
    codes, logits = rng.normal(size=(len(proposals), 4, 4)), rng.normal(size=(len(proposals), 5))
    loss = SampledLoss(specs.SecondStageSpec().loss, SSD_CODER)
    sample = loss.sample(floats(proposals), target(truth, labels))
    assert len(set(sample.indices.tolist())) == 128

    classification = location = 0
    for n in sample.indices.tolist():
        g = max(range(3), key=lambda g, n=n: iou(truth[g], proposals[n]))
        if iou(truth[g], proposals[n]) >= 0.5:
            classification += entropy(logits[n], labels[g])
            location += box_error(codes[n, labels[g]], truth[g], proposals[n], (10, 10, 5, 5), 1)
        else:
            classification += entropy(logits[n], 4)

    terms = loss.terms(floats(codes)[sample.indices], floats(logits)[sample.indices], [sample])
    assert location > 0
    assert terms["class"].item() == pytest.approx(classification / 128, rel=1e-4)
    assert terms["box"].item() == pytest.approx(location / 128, rel=1e-4)


def test_balanced_sample_caps_positives_and_fills_with_negatives():
    matches = torch.tensor([0] * 100 + [IGNORED] * 50 + [BACKGROUND] * 300)
    assert matches[balanced_sample(matches, 128, 0.25)].tolist() == [0] * 32 + [BACKGROUND] * 96
    assert (
        matches[95:][balanced_sample(matches[95:], 20, 0.5)].tolist() == [0] * 5 + [BACKGROUND] * 15
    )


def test_quality_matching_of_a_worked_example():
    anchors = floats([[x - 4, 6, x + 4, 14] for x in (5, 15, 25, 35)])
    truth = floats([[0, 0, 20, 20], [30, 9, 32, 11]])  # the second holds no anchor's centre
    boxes = floats([[0, 0, 20, 16], [0, 0, 20, 8], [0, 0, 20, 20], [30, 9, 34, 11]])
    zeros, logits = torch.zeros(2, dtype=torch.long), torch.full((1, 4, 1), 20.0)
    found = match_by_quality(
        truth, zeros, zeros, anchors, boxes[None], logits, specs.QualityLossSpec()
    )
    assert (found.places.tolist(), found.objects.tolist()) == ([0, 1, 3], [0, 0, 1])
    torch.testing.assert_close(found.scores, floats([0.8, 0.8 * 0.5**4, 0.5]))


def generalised_iou(a, b):
    hull = (max(a[2], b[2]) - min(a[0], b[0])) * (max(a[3], b[3]) - min(a[1], b[1]))
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return iou(a, b) - 1 + areas / (1 + iou(a, b)) / hull


def wanted_scores(truth, labels, anchors, boxes, scores, least_side):
    """Task-aligned assignment in one picture: for each positive anchor, its object and score."""
    claims = {}
    for g, box in enumerate(truth):
        gaps = np.abs((anchors[:, :2] + anchors[:, 2:]) / 2 - (box[:2] + box[2:]) / 2)
        inside = np.flatnonzero((gaps < np.maximum(box[2:] - box[:2], least_side) / 2).all(axis=1))
        fits = {n: max(iou(box, boxes[n]), 1e-4) for n in inside}
        quality = {n: scores[n, labels[g]] ** 0.5 * fit**4 for n, fit in fits.items()}
        for n in sorted(inside, key=quality.get)[-10:]:
            claims[n] = max(claims.get(n, ()), (fits[n], quality[n], g))
    wanted = {}
    for n, (_, quality, g) in claims.items():
        fits, qualities, _ = zip(
            *(claim for claim in claims.values() if claim[2] == g), strict=True
        )
        wanted[n] = g, max(fits) * quality / max(qualities)
    return wanted


@pytest.mark.parametrize("seed", range(5))
def test_quality_loss_and_its_gradient_on_a_batch(seed):
    rng, truth, labels, anchors = scene(seed, classes=4)
    pictures = [(truth, labels), (truth[:0], []), (truth[1:], labels[1:])]
    codes = floats(rng.normal(0, 0.3, (3, len(anchors), 4)))
    logits = floats(rng.normal(size=(3, len(anchors), 4))).requires_grad_()
    boxes, scores = DistanceCoder().decode(codes, floats(anchors)).numpy(), logits.sigmoid()

    wanted, box_loss = torch.zeros_like(logits), 0
    for i, (objects, classes) in enumerate(pictures):
        found = wanted_scores(objects, classes, anchors, boxes[i], scores[i].detach().numpy(), 40)
        for n, (g, score) in found.items():
            wanted[i, n, classes[g]] = float(score)
            box_loss += 2 * score * (1 - generalised_iou(boxes[i, n], objects[g]))
    entropies = -wanted * scores.log() - (1 - wanted) * (1 - scores).log()
    class_loss = (entropies * (scores - wanted) ** 2).sum() / wanted.sum()

    loss = QualityLoss(specs.QualityLossSpec(least_side=40), DistanceCoder())
    terms = loss(codes, logits, floats(anchors), [target(*p) for p in pictures])
    assert terms["box"].item() == pytest.approx(box_loss / wanted.sum().item(), rel=1e-4)
    assert terms["class"].item() == pytest.approx(class_loss.item(), rel=1e-4)
    ours, plain = (torch.autograd.grad(value, logits) for value in (terms["class"], class_loss))
    torch.testing.assert_close(ours, plain)


@pytest.mark.parametrize("seed", range(5))
def test_a_distribution_decodes_to_the_box_that_it_encodes(seed):
    """Some of the anchors lie just outside their boxes, as they do beside a line of text."""
    rng, anchors = np.random.default_rng(seed), floats([[84, 84, 116, 116]] * 50)
    boxes = floats(100 + rng.uniform(-4, 120, (50, 4)) * [-1, -1, 1, 1])
    boxes[0] = floats([20, 102, 180, 105])
    coder = DistributionCoder(specs.DistributionCoderSpec())
    codes = coder.encode(boxes, anchors)
    torch.testing.assert_close(coder.decode(codes, anchors), boxes, atol=1e-3, rtol=1e-5)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(coder.decode(codes, anchors), boxes, atol=1e-3, rtol=1e-5)
    best = coder.entropy(codes, boxes, anchors)
    assert (best <= math.log(2) + 1e-4).all()
    assert coder.entropy(0 * codes, boxes, anchors) == pytest.approx(math.log(12))


def test_quality_loss_vanishes_for_a_perfect_prediction():
    anchors, box = floats([[6, 6, 14, 14], [46, 6, 54, 14]]), [2, 3, 25, 19]
    codes = DistanceCoder().encode(floats([box]), anchors)[None]
    loss = QualityLoss(specs.QualityLossSpec(), DistanceCoder())
    right, wrong = floats([[[-20, 20], [-20, -20]]]), floats([[[20, -20], [-20, -20]]])
    assert sum(loss(codes, right, anchors, [target([box], [1])]).values()) < 1e-4
    assert loss(codes, wrong, anchors, [target([box], [1])])["class"] == pytest.approx(40, rel=1e-3)
