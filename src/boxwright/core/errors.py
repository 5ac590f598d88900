"""Errors that a user can mend. The command line prints them as one line."""

from collections.abc import Iterable
from importlib.util import find_spec

_EXTRAS = {
    "train": ("torch", "torchvision", "timm", "onnx", "safetensors", "filelock", "cramjam"),
    "export": ("onnx", "sympy"),
    "heic": ("pillow_heif",),
    "serve": ("fastapi", "uvicorn", "python_multipart"),
}


class BoxwrightError(Exception):
    """A request that was refused; the message says why and what to do."""


class PictureError(BoxwrightError):
    """One picture could not be read. Others are not affected."""


class EncodingError(BoxwrightError):
    """A text file is in an encoding that it does not declare."""


def require_extra(extra: str, purpose: str) -> None:
    """Refuse, with the install command, unless the extra's packages are there."""
    missing = [name for name in _EXTRAS[extra] if find_spec(name) is None]
    if missing:
        raise BoxwrightError(
            f"{purpose} needs the boxwright[{extra}] extra ({', '.join(missing)} not installed): "
            f'run pip install ".[{extra}]" in the Boxwright checkout.'
            + " The README shows how to get torch without CUDA."
            * (extra == "train")
        )


def some(names: Iterable[object], limit: int = 5) -> str:
    """The first few of `names` for a message, with a count of the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest
