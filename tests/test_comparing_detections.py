"""The comparison that other tests rely on sees every box."""

import numpy as np
import pytest
from support import assert_same_detections

from boxwright import Detections

A, B, C = [0, 0, 9, 9], [20, 20, 29, 29], [40, 40, 49, 49]


def compare(found, wanted, **options):
    """Each is a list of (box, score)."""
    (boxes, scores), expected = (map(np.array, zip(*rows, strict=True)) for rows in (found, wanted))
    detections = Detections(boxes, scores, ["cat"] * len(found), 50, 50)
    assert_same_detections(detections, ["cat"], *expected, [0] * len(wanted), **options)


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        ([(A, 0.9)], [(B, 0.9)]),
        ([(A, 0.9), (B, 0.5)], [(A, 0.9), (C, 0.5)]),
        ([(A, 0.9), (B, 0.5)], [(A, 0.9), (B, 0.4)]),
        ([(A, 0.9), (B, 0.9)], [(A, 0.9), (A, 0.9)]),
    ],
)
def test_a_wrong_last_box_is_seen(found, wanted):
    compare(wanted, wanted)
    with pytest.raises(AssertionError):
        compare(found, wanted)


def test_only_a_tie_at_the_cap_may_go_either_way():
    compare([(A, 0.9), (B, 0.5)], [(A, 0.9), (C, 0.500001)], cap=2)
    for wanted in ([(A, 0.9), (C, 0.51)], [(C, 0.9), (B, 0.5)]):
        with pytest.raises(AssertionError):
            compare([(A, 0.9), (B, 0.5)], wanted, cap=2)
