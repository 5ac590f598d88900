"""Object proposals: boxes that may hold an object of any class."""

from pathlib import Path

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import StrPath
from boxwright.proposals.files import FileProposer
from boxwright.proposals.proposer import Proposer
from boxwright.proposals.rpn import RpnProposer

__all__ = ["METHODS", "Proposer", "open_proposer"]

METHODS = ("rpn",)


def open_proposer(
    source: StrPath, model: Path | None = None, threads: int | None = None
) -> Proposer:
    """A method by name, a proposals file, or a Faster R-CNN's folder."""
    if source == "rpn":
        if model is None:
            raise BoxwrightError("rpn needs a Faster R-CNN: pass --model, or give its folder")
        return RpnProposer(model, threads)
    if Path(source).is_dir():
        return RpnProposer(Path(source), threads)
    if Path(source).is_file():
        return FileProposer(Path(source))
    raise BoxwrightError(f"{source}: no such proposals file or method ({', '.join(METHODS)})")
