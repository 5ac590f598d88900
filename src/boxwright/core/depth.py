"""One rule for showing 16-bit and floating-point pictures in 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SAMPLED = 1_000_000  # values that the range is judged from
_OUTLIERS = 0.5  # per cent at each end, such as hot and dead pixels
_NARROW = 0.25  # a picture that uses less of its depth is stretched


def to_eight_bits(values: NDArray[Any]) -> NDArray[np.uint8]:
    with np.errstate(over="ignore"):
        values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
        black, white = _black_and_white(values.ravel()[:: values.size // _SAMPLED | 1])
        values -= black
        values /= white - black
    return np.asarray(np.rint(np.clip(values, 0, 1, out=values) * 255), np.uint8)


def _black_and_white(values: NDArray[np.float32]) -> tuple[float, float]:
    """Cameras fill 10, 12 or 14 bits of 16, and thermal ones only a narrow band of those."""
    # Zero, or a value such as -9999, fills the parts of a picture where nothing was measured.
    least = float(values.min())
    filled = least <= 0 and _OUTLIERS < 100 * np.mean(values == least) < 100
    measured = values[values > least] if filled else values
    low = float(np.percentile(measured, _OUTLIERS, method="higher"))
    high = float(np.percentile(measured, 100 - _OUTLIERS, method="lower"))
    if low >= high:  # small objects on a flat ground are no outliers, though a lone pixel is
        levels, counts = np.unique(measured, return_counts=True)
        repeated = levels[counts > 1]
        low, high = map(float, (repeated if len(repeated) > 1 else levels)[[0, -1]])
    white = next((2**b - 1 for b in (1, 8, 10, 12, 14, 16) if high < 2**b), high)
    span = high - low
    if span == 0 or (span >= _NARROW * white and low > -span / 10):
        return 0, white
    near = measured[(measured >= low - span / 4) & (measured <= high + span / 4)]
    margin = span / 8 if filled and least < low - span else 0  # the fill stays the darkest
    return float(near.min()) - margin, float(near.max())
