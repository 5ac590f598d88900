"""The boxes around run-length masks. No mask is ever unpacked into pixels."""

from collections.abc import Iterator, Sequence

import numpy as np

from boxwright.data.shapes import NO_BOX, Box, around_runs

_MOST_PIXELS = 1 << 48
_CHANNELS = 4


def around_coco_mask(counts: Sequence[int] | str, height: int) -> Box:
    """COCO counts background and object by turns, down the columns."""
    runs = list(_unpacked(counts)) if isinstance(counts, str) else counts
    if not runs or min(runs) < 0 or max(sum(runs), height) > _MOST_PIXELS:
        return NO_BOX
    edges = np.cumsum(runs[: len(runs) // 2 * 2], dtype=np.int64)
    y1, x1, y2, x2 = around_runs(edges[::2], edges[1::2], height)
    return x1, y1, x2, y2


def _unpacked(text: str) -> Iterator[int]:
    """Each letter holds five bits of a signed count, and a sixth that says that more follow."""
    older = old = value = bits = place = 0
    for code in (ord(letter) - ord("0") for letter in text):
        value |= (code & 31) << bits
        bits = min(bits + 5, 64)
        if not code & 32:
            value -= (code & 16) << (bits - 4)
            older, old = old, value + (older if place > 2 else 0)  # later counts are differences
            yield old
            value, bits, place = 0, 0, place + 1


def around_brush(packed: bytes, width: int) -> Box:
    """Label Studio packs a brush stroke's RGBA pixels, row by row, into a string of bits."""
    bits, place = "".join(f"{byte:08b}" for byte in packed), 0

    def take(count: int) -> int:
        nonlocal place
        place += count
        return int(bits[place - count : place], 2)

    runs, start = [], 0
    try:
        total, value_bits = take(32), take(5) + 1
        length_bits = [take(4) + 1 for _ in range(4)]
        while start < total:
            repeats, length = take(1), take(length_bits[take(2)]) + 1
            for step in [length] if repeats else [1] * length:
                if take(value_bits):
                    runs.append((start, start + step))
                start += step
    except ValueError:  # the bits ran out
        return NO_BOX
    # Rounding down keeps the pixels whose last channel, the alpha, lies in a run.
    starts, ends = (np.array(runs, np.int64).reshape(-1, 2) // _CHANNELS).T
    return around_runs(starts, ends, width)
