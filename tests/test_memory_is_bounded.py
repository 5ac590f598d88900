"""The server shares a budget of pixels, and a picture that memory cannot hold fails alone."""

import asyncio
import io
import threading
import time
from pathlib import Path

import cv2
import httpx
import pytest
from PIL import Image
from support import DEMO_PHOTO, command

import boxwright
from boxwright.server.app import create_app


def png(side):
    Image.new("1", (side, side)).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


class Watched:
    """A detector that notes how many pictures it has at once, and decodes none."""

    threads = 4

    def __init__(self, wait):
        self.wait, self.found = wait, boxwright.load()(DEMO_PHOTO)
        self.inside, self.counts = [], []

    def worker(self, score):
        def work(content, threads):
            self.inside.append(content)
            self.counts.append(len(self.inside))
            self.wait()
            self.inside.pop()
            return self.found

        return work


def post_together(app, *pictures):
    async def post():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await asyncio.gather(*(client.post("/detect", content=p) for p in pictures))

    return [reply.status_code for reply in asyncio.run(post())]


def test_huge_pictures_take_turns_and_small_ones_do_not():
    huge = Watched(lambda: time.sleep(0.1))
    assert post_together(create_app(huge), *[png(12_000)] * 3) == [200] * 3
    assert huge.counts == [1, 1, 1]
    small = Watched(threading.Barrier(3, timeout=30).wait)
    assert post_together(create_app(small), *[png(100)] * 3) == [200] * 3


def test_a_picture_over_the_whole_budget_is_refused():
    app = create_app(boxwright.load(), max_megapixels=1)
    assert post_together(app, png(1001), png(1000)) == [413, 200]


def test_abandoned_requests_are_dropped():
    detector, picture = Watched(lambda: time.sleep(0.3)), png(12_000)
    app = create_app(detector)

    async def request(patience):
        messages = [{"type": "http.disconnect"}, {"type": "http.request", "body": picture}]

        async def receive():
            await asyncio.sleep(patience if len(messages) == 1 else 0)
            return messages.pop()

        scope = {"type": "http", "method": "POST", "path": "/detect"}
        await app(scope | {"query_string": b"", "headers": []}, receive, asyncio.Queue().put)

    async def requests():
        first = asyncio.create_task(request(60))
        while not (detector.counts or first.done()):
            await asyncio.sleep(0.01)
        await asyncio.gather(first, *(request(0) for _ in range(6)))
        await request(60)

    asyncio.run(requests())
    assert len(detector.counts) == 2


@pytest.mark.parametrize(
    ("function", "error"),
    [
        ("boxwright.detection.detector.read_reduced", MemoryError()),
        ("boxwright.detection.detector.read_reduced", cv2.error("(-4:Insufficient memory)")),
        ("boxwright.core.detections.read_pixels", MemoryError()),
    ],
)
def test_a_lack_of_memory_loses_one_picture(function, error, here, monkeypatch):
    real = getattr(boxwright.core.images, function.rpartition(".")[2])

    def read(picture, *arguments):
        if Path(picture).name == "001.png":
            raise error
        return real(picture, *arguments)

    monkeypatch.setattr(function, read)
    done = command("detect", "data", "--draw", "drawn")
    assert done.returncode == 1 and "001.png: there is not enough memory" in done.stderr
    assert sorted(path.stem for path in Path("drawn").iterdir()) == ["000", "002", "003"]
