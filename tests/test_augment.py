"""Boxes have to follow their objects through every augmentation."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boxwright.core.specs import AugmentSpec
from boxwright.training.augment import View, flip, jitter
from boxwright.training.augment_ssd import paper_ssd


def red_box(rng):
    rows, columns = rng.integers(150, 300, 2)
    x, y = rng.integers(0, 60, 2)
    pixels = np.full((rows, columns, 3), 120, np.uint8)
    pixels[y : y + 80, x : x + 90] = (230, 0, 0)
    return View(pixels, np.array([[x, y, x + 90, y + 80]], float), np.array([3]))


def redness(view):
    pixels = view.pixels.astype(int)
    return pixels[..., 0] - pixels[..., 1:].min(axis=2) > 35


def assert_boxes_are_red(view):
    assert view.pixels.shape == (160, 192, 3) and set(view.classes) <= {3}
    assert (view.boxes >= 0).all() and (view.boxes <= [192.01, 160.01] * 2).all()
    for x1, y1, x2, y2 in view.boxes.round().astype(int):
        assert redness(view)[y1 + 3 : y2 - 3, x1 + 3 : x2 - 3].all()


@given(st.integers(0, 2**31), st.sampled_from([0, 1]), st.sampled_from([1, 3]))
def test_jitter_and_mosaic(seed, mosaic, enlarged):
    rng, canvas = np.random.default_rng(seed), (160, 192)
    size, spec = (160 * enlarged, 192 * enlarged), AugmentSpec(mosaic=mosaic)
    view = jitter(flip(red_box(rng)), lambda: red_box(rng), size, canvas, spec, rng)
    assert_boxes_are_red(view)


@given(st.integers(0, 2**31))
def test_a_zoomed_box_is_as_tight_as_before(seed):
    rng = np.random.default_rng(seed)
    spec = AugmentSpec(mosaic=0, colour=0)
    view = jitter(red_box(rng), None, (160, 192), (160, 192), spec, rng)
    rows, columns = np.nonzero(view.pixels[..., 1] < 60)
    for box in view.boxes:
        painted = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(box, painted, atol=1)


@given(st.integers(0, 2**31))
def test_paper_ssd(seed):
    rng = np.random.default_rng(seed)
    view = paper_ssd(red_box(rng), (160, 192), rng)
    assert_boxes_are_red(view)
    ((x1, y1, x2, y2),) = view.boxes.round().astype(int)
    outside = redness(view)
    outside[max(y1 - 8, 0) : y2 + 8, max(x1 - 8, 0) : x2 + 8] = False
    assert not outside.any()
