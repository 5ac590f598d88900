"""Reading a video's frames as they are displayed, and writing one that browsers play."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from boxwright.core.detections import Detections
from boxwright.core.errors import PictureError
from boxwright.core.files import replacing
from boxwright.core.images import MAX_PIXELS, Picture, Pixels
from boxwright.core.outputs import MARK

# Naming the containers keeps out playlists, which would open other files and addresses.
_OPTIONS = {"format_whitelist": "mov,mp4,matroska,webm,avi,mpeg,mpegts,flv,asf,ogg"}
_TICKS = 90_000  # in a second of the written video


def on_video(
    stream: Callable[[Iterable[Picture]], Iterator[Detections]], path: Path
) -> Iterator[Detections]:
    """`stream`'s result for each frame, with its number and time. Damage raises where it lies."""
    times: deque[float] = deque()
    failures = []

    def pictures() -> Iterator[Pixels]:
        try:
            for time, pixels in _frames(path):
                times.append(time)
                yield pixels
        except PictureError as error:  # held back until the frames before it are through
            failures.append(error)

    for number, found in enumerate(stream(pictures())):
        yield replace(found, image=str(path), frame=number, time=round(times.popleft(), 6))
    if failures:
        raise failures[0]


def _frames(path: Path) -> Iterator[tuple[float, Pixels]]:
    count, first = 0, None
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_OPTIONS) as container:
            if not container.streams.video:
                raise PictureError(f"{path}: holds no video")
            track = container.streams.video[0]
            # Pixels that are not square are made so by enlarging one side, as a player does.
            shape = float(track.sample_aspect_ratio or 1)
            across, down = max(shape, 1), max(1 / shape, 1)
            if track.codec_context.width * track.codec_context.height * across * down > MAX_PIXELS:
                raise PictureError(f"{path}: its frames are over {MAX_PIXELS // 10**6} megapixels")
            # Decoding whole frames on threads would be quicker, but hides damage near the end.
            track.codec_context.thread_type = "SLICE"
            for frame in container.decode(track):
                time = count / float(track.average_rate or 25) if frame.time is None else frame.time
                first = time if first is None else first
                shown = frame.reformat(
                    round(frame.width * across), round(frame.height * down), "rgb24"
                )
                pixels = np.rot90(shown.to_ndarray(), round(frame.rotation / 90))
                yield time - first, np.ascontiguousarray(pixels, np.uint8)
                count += 1
    except (av.FFmpegError, OSError) as error:
        where = f"cannot be read past frame {count}" if count else "not a video that can be read"
        raise PictureError(f"{path}: {where}: {error.strerror}") from None
    if count == 0:
        raise PictureError(f"{path}: holds no frames")


def drawn_to_video(results: Iterator[Detections], path: Path) -> Iterator[Detections]:
    """Pass a video's results on, and draw them into an H.264 MP4 file, without sound."""
    failure, tick = None, -1
    with ExitStack() as stack:
        container: Any = None
        try:
            for found in results:
                if container is None:
                    file = stack.enter_context(replacing(path))
                    options = {"movflags": "+faststart"}
                    container = stack.enter_context(av.open(str(file), "w", "mp4", options))
                    container.metadata["comment"] = MARK
                    track = container.add_stream("libx264", 30, {"preset": "veryfast", "crf": "21"})
                    # 4:2:0, which is all that browsers play, needs even sides.
                    codec = track.codec_context
                    codec.width, codec.height = (n + n % 2 for n in (found.width, found.height))
                    codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, _TICKS)
                frame = av.VideoFrame.from_image(found.draw())
                tick = max(tick + 1, round((found.time or 0) * _TICKS))
                frame.pts, frame.time_base = tick, Fraction(1, _TICKS)
                container.mux(track.encode(frame))
                yield found
        except (PictureError, KeyboardInterrupt, GeneratorExit) as error:  # keep what was drawn
            failure = error
        if container is not None:
            container.mux(track.encode())
    if failure:
        raise failure
