"""Proposals in MATLAB files, as the Fast R-CNN and DeepBox code keeps them.

Such a file says neither which column is which nor where pixels start. There are three habits:

`boxes`, one matrix              x1 y1 x2 y2 from 0, for the picture that the file is named after
`boxes`, a cell of matrices      x1 y1 x2 y2 from 1, for the folder's pictures in name order
`boxes` beside `images`          y1 x1 y2 x2 from 1, as Selective Search writes them

The numbers overrule the habit: a 0 means that pixels start there, and only one order of the
columns may fit a picture that is not square. Rows are best first, unless there are scores.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import scipy.io

from boxwright.core.boxes import Floats
from boxwright.core.errors import BoxwrightError
from boxwright.core.images import is_picture

_BOXES = ("boxes", "bbs", "proposals")
_NAMES = ("images", "image_names", "names")
_MOST_VALUES = 1 << 28  # in one matrix


class Table(NamedTuple):
    picture: str
    rows: Floats
    """N×5: continuous corners, in the file's order of columns, and a score."""
    y_first: bool


def read_matlab(path: Path) -> list[Table]:
    try:
        variables = _read_hdf5(path) if h5py.is_hdf5(path) else _read_version_7(path)
        cells = [np.array(cell, np.float32, ndmin=2) for cell in _pick(variables, _BOXES)]
        scores = [np.ravel(cell).astype(np.float32) for cell in _pick(variables, ("scores",))]
    except Exception as error:  # SciPy, zlib and HDF5 each raise their own kinds
        raise BoxwrightError(f"{path}: not a MATLAB file of boxes: {error}") from None
    if not cells:
        raise BoxwrightError(f"{path}: holds no variable called {' or '.join(_BOXES)}")
    listed = ["".join(map(str, np.ravel(name))).strip() for name in _pick(variables, _NAMES)]
    names = listed or _implied_names(path, len(cells))
    if len(names) != len(cells):
        raise BoxwrightError(
            f"{path}: holds boxes for {len(cells)} pictures, but "
            + (f"names {len(names)}" if listed else f"no names, and {len(names)} lie beside it")
        )
    cells = [cell if cell.size else np.zeros((0, 4), np.float32) for cell in cells]
    if any(c.ndim != 2 or c.shape[1] not in (4, 5) or not np.isfinite(c).all() for c in cells):
        raise BoxwrightError(f"{path}: each row of boxes should be 4 numbers, or 5 with a score")
    first = min(cell[:, :2].min(initial=1) for cell in cells) >= 1 and bool(listed or cells[1:])
    tables = []
    for number, (name, cell) in enumerate(zip(names, cells, strict=True)):
        ranks = 1 / np.arange(1, len(cell) + 1)
        given = scores[number] if len(scores) == len(cells) else cell[:, 4:].ravel()
        corners = cell[:, :4] + np.array([0, 0, 1, 1]) - first  # the last pixel is inside
        rows = np.column_stack([corners, given if len(given) == len(cell) else ranks])
        tables.append(Table(name, rows.astype(np.float32), y_first=bool(listed)))
    return tables


def _pick(variables: dict[str, list[Any]], names: tuple[str, ...]) -> list[Any]:
    return next((cells for name, cells in variables.items() if name.lower() in names), [])


def _implied_names(path: Path, count: int) -> list[str]:
    beside = [p.name for p in path.parent.iterdir() if is_picture(p)]
    if count == 1:
        own = re.sub(r"[_.-](boxes|proposals)$", "", path.stem)
        return beside if len(beside) == 1 and not beside[0].startswith(own) else [f"{own}.jpg"]
    return sorted(beside, key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(20), name))


def _read_version_7(path: Path) -> dict[str, list[Any]]:
    """Each variable as a list of cells."""
    return {
        name: list(value.ravel()) if value.dtype.kind in "OU" else [value]
        for name, value in scipy.io.loadmat(path).items()
        if isinstance(value, np.ndarray)
    }


def _read_hdf5(path: Path) -> dict[str, list[Any]]:
    def content(item: Any) -> Any:
        if item.size > _MOST_VALUES or item.external or item.is_virtual:
            raise ValueError(f"{item.name} is too large, or lies in another file")
        if item.attrs.get("MATLAB_empty"):
            return np.zeros(0)
        values = item[()].T  # MATLAB stores columns first
        is_text = item.attrs.get("MATLAB_class") in (b"char", "char")
        return "".join(map(chr, values.ravel())) if is_text else values

    with h5py.File(path, "r") as file:
        items = {n: file[n] for n in file if n.lower() in (*_BOXES, *_NAMES, "scores")}
        return {
            name: [content(file[cell]) for cell in content(item).ravel()]
            if h5py.check_ref_dtype(item.dtype)
            else [content(item)]
            for name, item in items.items()
        }
