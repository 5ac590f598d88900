"""Choosing validation pictures where the data has no split of them."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from boxwright.data.checks import twins
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Sample
from boxwright.evaluation.selection import has_objects

MOST_HELD_OUT = 300
_SHARE = 0.15


def hold_out(data: Dataset, unseen: list[Sample], digest: Callable[[Sample], bytes]) -> set[Sample]:
    """Those of `unseen` whose digests are in the lowest 15% of all that there can be.

    So a picture's side does not depend on its name, on the seed or on the other pictures, and its
    copies go with it. There are three exceptions: at most 300 are held out, a class's last picture
    is not, and if none has an object, the next that has one is added.
    """
    copies = defaultdict(list)
    for sample in unseen:
        copies[digest(sample)].append(sample)
    left, held = _pictures_by_class(list(data)), set[Sample]()
    for key, group in sorted(copies.items()):
        is_low = int.from_bytes(key) < _SHARE * 256 ** len(key)
        if len(held) >= MOST_HELD_OUT or (not is_low and has_objects(held)):
            break
        taken = _pictures_by_class(group)
        if (is_low or has_objects(group)) and all(left[n] > taken[n] for n in taken):
            held.update(group)
            left.subtract(taken)
    return held if has_objects(held) else set()


def seeded_hold_out(data: Dataset, seed: int) -> set[Sample]:
    """The random draw of Boxwright 0.1, which the runs that it began have to keep."""
    wanted = min(max(1, round(_SHARE * len(data))), MOST_HELD_OUT)
    left, held = _pictures_by_class(list(data)), set[Sample]()
    repeated = {sample for group in twins(data.samples) for sample in group}
    for index in np.random.default_rng(seed).permutation(len(data)):
        labels = set(data[index].classes.tolist())
        spare = data[index] not in repeated and all(left[label] > 1 for label in labels)
        if spare and (held or has_objects([data[index]])):
            held.add(data[index])
            left.subtract(labels)
            if len(held) == wanted:
                break
    return held


def _pictures_by_class(samples: list[Sample]) -> Counter[int]:
    return Counter(label for sample in samples for label in set(sample.classes.tolist()))
