"""A file of proposals as a proposer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from boxwright.core.boxes import Floats, area, clip
from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError, some
from boxwright.core.images import Picture, read_size
from boxwright.core.records import parse_record
from boxwright.data.picture_names import ByPictureName
from boxwright.proposals.proposer import Proposer, proposals

_Rows = Callable[[tuple[int, int]], Floats]
"""From a picture's width and height, its boxes with their scores, as N×5."""

_SLACK = 2  # pixels that a box may overhang by rounding


class FileProposer(Proposer):
    """Reads the JSON Lines of `propose` or `detect`, a MATLAB file, or a folder of the latter."""

    def __init__(self, path: Path) -> None:
        self._path = path
        files = matlab_files(path)
        self._pictures = ByPictureName(
            _matlab(files) if files else _json_lines(path), path if path.is_dir() else path.parent
        )

    def propose(self, picture: Picture, name: str | None, top: int, threads: int) -> Detections:
        if name is None:
            raise BoxwrightError(f"{self._path} lists proposals by file name, so pass a path")
        if not (found := self._pictures.matches(name)):
            raise PictureError(f"{name}: has no proposals in {self._path}")
        if len(found) > 1:
            raise PictureError(
                f"{name}: could be any of {some(found, 3)} in {self._path}; propose again"
            )
        (read,), size = found.values(), read_size(picture)
        rows = read(size)
        boxes = clip(rows[:, :4], *size)
        order = np.argsort(-rows[:, 4], kind="stable")
        order = order[area(boxes[order]) > 0][:top]
        return proposals(boxes[order], rows[order, 4], size, name)

    def check(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if len(self._pictures.matches(name)) != 1]:
            raise BoxwrightError(f"{self._path}: has no proposals for {some(missing, 3)}")


def matlab_files(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if file.suffix.lower() == ".mat"]


def _json_lines(path: Path) -> Iterator[tuple[str, _Rows]]:
    """Only the place of each line is kept, since such files grow to many gigabytes."""

    def reader(name: str, offset: int, number: int) -> _Rows:
        def read(size: tuple[int, int]) -> Floats:
            with path.open("rb") as file:
                file.seek(offset)
                record = parse_record(file.readline(), path, number)
            if record.image != name:
                raise BoxwrightError(f"{path}: has changed since it was opened; open it again")
            if record.width and record.height and (record.width, record.height) != size:
                raise PictureError(
                    f"{path}, line {number}: {name} was {record.width}×{record.height}, "
                    f"and this one is {size[0]}×{size[1]}; propose again"
                )
            rows = [(*entry.box, entry.score) for entry in record.detections]
            return np.array(rows, np.float32).reshape(-1, 5)

        return read

    offset = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.strip():
                name = parse_record(line, path, number).image
                yield name, reader(name, offset, number)
            offset += len(line)


def _matlab(files: Sequence[Path]) -> Iterator[tuple[str, _Rows]]:
    from boxwright.proposals.matlab import Table, read_matlab

    def reader(table: Table, path: Path) -> _Rows:
        def read(size: tuple[int, int]) -> Floats:
            orders = (table.rows, table.rows[:, [1, 0, 3, 2, 4]])
            for rows in orders[::-1] if table.y_first else orders:
                if (rows[:, 2:4] <= np.add(size, _SLACK)).all():
                    return rows
            raise PictureError(
                f"{table.picture}: is {size[0]}×{size[1]}, so its boxes in {path} do not fit it"
            )

        return read

    for path in files:
        for table in read_matlab(path):
            named = table.picture if Path(table.picture).suffix else f"{table.picture}.jpg"
            yield named, reader(table, path)
