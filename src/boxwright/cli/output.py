"""Printing: tables and JSON to standard output, everything else to standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TextIO

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import StrPath, naming, replacing
from boxwright.core.outputs import BOXES, Kind, check_output

SOME_FAILED = 1
REFUSED = 2
STANDARD_OUTPUT = Path("-")


class StandardErrorHandler(logging.Handler):
    """Looks `sys.stderr` up each time, since a progress bar stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def printable(text: object) -> str:
    """Text from users' files, with anything that would steer a terminal escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def complain(error: object) -> None:
    print(f"error: {printable(error)}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]], *, left: int = 1, indent: str = "") -> None:
    """Columns after the first `left` are aligned right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [c.ljust(widths[i]) if i < left else c.rjust(widths[i]) for i, c in enumerate(row)]
        print(indent + "  ".join(padded).rstrip())


def check_json(path: Path | None, kind: Kind, inputs: Iterable[StrPath | None] = ()) -> None:
    if path and path != STANDARD_OUTPUT:
        check_output(path, kind, inputs)


def check_page(path: Path | None, option: str, kind: Kind) -> None:
    if path is None:
        return
    if path.suffix.lower() not in (".html", ".htm"):
        raise BoxwrightError(f"{path}: {option} takes the name of an .html file to write")
    check_output(path, kind)


@contextmanager
def json_output(path: Path, kind: Kind) -> Iterator[TextIO]:
    """Boxes go out line by line, so that a run which is cut short keeps what it has done."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout
        return
    path = check_output(path, kind)
    path.parent.mkdir(parents=True, exist_ok=True)
    in_place = kind is BOXES or (path.exists() and not path.is_file())
    with (
        naming(path),
        nullcontext(path) if in_place else replacing(path) as target,
        target.open("w", encoding="utf-8", newline="\n", buffering=1) as file,
    ):
        yield file
