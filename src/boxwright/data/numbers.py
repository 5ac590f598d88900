"""Numbers as people, spreadsheets and NumPy write them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

from boxwright.data.shapes import Box

_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
# For each thousands mark, how a writer that uses it spells any coordinate.
_GROUPED = {
    ",": re.compile(r"-?([1-9]\d?,\d{3}|\d{1,3})(\.\d+)?"),
    ".": re.compile(r"-?([1-9]\d?\.\d{3}|\d{1,3})(,\d+)?"),
}
_GROUP_MARK = re.compile(r"(?<=\d)(?:[\s'\u2019](?=\d{3}\b)|,(?=\d{3}\.)|\.(?=\d{3},))")
_WHOLE = re.compile(r"\+?\d+(\.\d*(e[+-]?\d+)?|e[+-]?\d+)", re.I)
_WRAPPING = re.compile(r"(np\.\w+|tensor|array)\(|[\[\]()]")


def unwrapped(text: str) -> str:
    """Without what printing a NumPy number or a list adds, as in `[np.int64(1), 0.5]`."""
    return _WRAPPING.sub("", text) if "(" in text or "[" in text else text


def number(text: str | None) -> float:
    """With a decimal point or comma. What is no number is NaN, which the box checks report."""
    try:
        return float(text or "")
    except ValueError:
        plain = _GROUP_MARK.sub("", unwrapped(text or "")).replace(",", ".")
    try:
        return float(plain)
    except ValueError:
        return math.nan


def numeric(value: object) -> float:
    """The same for any value from JSON, where null is NaN too."""
    if value is None or isinstance(value, bool | float):
        return math.nan if value is None else float(value)
    return 1.0 if value == "true" else number(str(value))


def side(text: str | None) -> float:
    """A picture's width or height. 1.920 could be two things, so is 0: ask the picture."""
    return 0.0 if _THOUSANDS.fullmatch((text or "").strip()) else number(text)


def box_from(
    texts: Sequence[str | None],
    size: tuple[int, int],
    to_corners: Callable[[float, float, float, float], Box] = lambda *corners: corners,
) -> Box:
    """Four numbers. The mark in 1,200 or 1.200 is for thousands if only that fits the picture."""
    if min(size) > 0 and max(size) >= 1000:
        cells = [(text or "").strip() for text in texts]
        for mark, grouped in _GROUPED.items():
            if mark in "".join(cells) and all(map(grouped.fullmatch, cells)):
                x1, y1, x2, y2 = to_corners(*(number(cell.replace(mark, "")) for cell in cells))
                if x1 < x2 <= size[0] * 1.05 and y1 < y2 <= size[1] * 1.05:
                    return x1, y1, x2, y2
    return to_corners(*map(number, texts))


def as_ids(names: Iterable[str]) -> dict[str, str]:
    """1 for 1.0 and for 1.000e+00, where every class is a whole number. Else nothing."""
    bare = {name: unwrapped(name) for name in names if not name.isdecimal()}
    if all(_WHOLE.fullmatch(text) or text.isdecimal() for text in bare.values()):
        values = {name: float(text) for name, text in bare.items()}
        if all(map(float.is_integer, values.values())):
            return {name: str(int(value)) for name, value in values.items()}
    return {}
