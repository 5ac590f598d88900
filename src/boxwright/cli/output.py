"""Printing: tables and JSON to standard output, everything else to standard error."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from boxwright.core.errors import BoxwrightError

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


def refuse_to_replace(output: Path | None, inputs: Sequence[Path | None]) -> None:
    if output and output.is_file() and any(p and p.exists() and output.samefile(p) for p in inputs):
        raise BoxwrightError(f"{output}: is also an input; choose another file for --json")


def check_page(path: Path | None, option: str) -> None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise BoxwrightError(f"{path}: {option} takes the name of an .html file to write")


@contextmanager
def json_output(path: Path) -> Iterator[TextIO]:
    """Line by line, so that a run which is cut short keeps what it has done."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="\n", buffering=1) as file:
        yield file
