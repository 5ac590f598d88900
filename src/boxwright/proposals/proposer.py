"""The contract of everything that says where objects might be."""

from collections.abc import Iterable, Iterator

from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError
from boxwright.core.images import Picture, name_of
from boxwright.engine.model import OnError, each_picture

LABEL = "object"
DEFAULT_TOP = 1000


class Proposer:
    """Yields scored boxes of no class, best first. Get one from `boxwright.load_proposer`."""

    def __call__(self, picture: Picture, *, top: int = DEFAULT_TOP) -> Detections:
        return self.propose(picture, name_of(picture), checked_top(top))

    def stream(
        self, pictures: Iterable[Picture], *, top: int = DEFAULT_TOP, on_error: OnError = None
    ) -> Iterator[Detections]:
        checked_top(top)
        return each_picture(lambda picture: self(picture, top=top), pictures, 0, on_error)

    def propose(self, picture: Picture, name: str | None, top: int) -> Detections:
        """`name` is the picture's path, which a caller that has decoded it still knows."""
        raise NotImplementedError


def checked_top(top: int) -> int:
    if top < 1:
        raise BoxwrightError(f"the number of proposals must be at least 1, not {top}")
    return top
