"""The routes, and the bounded queue in front of the detector."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from boxwright import __version__
from boxwright.core.errors import BoxwrightError
from boxwright.core.images import MAX_PIXELS, pixel_count
from boxwright.core.memory import NoMemoryError, memory_for
from boxwright.detection.detector import Detector
from boxwright.engine.streaming import MAX_WORKERS
from boxwright.server.pixel_budget import PixelBudget
from boxwright.server.uploads import read_upload, unless_abandoned

_PAGE = Path(__file__).with_name("page.html")
_PAGE_POLICY = (
    "default-src 'none'; connect-src 'self'; img-src blob: data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)
_BINARY = {"type": "string", "format": "binary"}
_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _BINARY},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}}},
    },
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "Not one readable picture"},
    408: {"description": "The upload stalled"},
    413: {"description": "The upload or its picture is too large"},
    503: {"description": "The queue is full, or memory ran out"},
}


class Detection(BaseModel):
    box: tuple[float, float, float, float]
    label: str
    score: float


class Result(BaseModel):
    """Boxes are x1, y1, x2, y2 in pixels of the picture as displayed."""

    image: str | None
    width: int
    height: int
    detections: list[Detection]


def create_app(
    detector: Detector,
    *,
    max_megabytes: float = 50,
    max_megapixels: float = MAX_PIXELS / 1e6,
    queue: int = 32,
) -> FastAPI:
    """An ASGI application. `queue` counts every request that is uploading, waiting or running.

    `max_megapixels` is shared among the pictures that are being worked on.
    """
    # FastAPI's own documentation pages load scripts from elsewhere, so they are off.
    app = FastAPI(title="Boxwright", version=__version__, docs_url=None, redoc_url=None)
    workers = min(detector.threads, MAX_WORKERS)
    pool, budget, admitted = ThreadPoolExecutor(workers), PixelBudget(max_megapixels), 0

    @app.post(
        "/detect", response_model=Result, responses=_REFUSALS, openapi_extra={"requestBody": _BODY}
    )
    async def detect(
        request: Request,
        score: Annotated[float | None, Query(ge=0, le=1, description="The lowest score")] = None,
    ) -> Response:
        """Detect in one picture, sent as the body or as a file in a form."""
        nonlocal admitted
        if [name for name, _ in request.query_params.multi_items()] not in ([], ["score"]):
            raise HTTPException(422, "the only parameter is score, given once")
        if admitted >= queue:
            raise HTTPException(503, "the queue is full; try again", {"Retry-After": "1"})
        admitted += 1
        try:
            content, name = await read_upload(request, max_megabytes)

            def work() -> bytes:
                with budget.share(pixel_count(content)), memory_for(name):
                    if not content:  # abandoned while it waited for its share
                        return b""
                    # A lone request gets every core. Under load, each worker keeps to its share.
                    threads = detector.threads if admitted == 1 else detector.threads // workers
                    found = detector.worker(score=score)(content, threads)
                return msgspec.json.encode(replace(found, image=name).to_dict())

            job = asyncio.get_running_loop().run_in_executor(pool, work)
            try:
                answer = await unless_abandoned(job, request)
            finally:
                content = b""  # a job that was dropped stays in the pool's queue for a while
        except NoMemoryError as error:
            raise HTTPException(503, str(error)) from None
        except BoxwrightError as error:
            raise HTTPException(400, str(error)) from None
        finally:
            admitted -= 1
        return Response(answer, media_type="application/json")

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """The model's classes, and the score threshold that it uses unless told otherwise."""
        threshold = detector.info.score_threshold
        return {"status": "ok", "classes": detector.classes, "score_threshold": threshold}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(_PAGE.read_bytes(), headers={"Content-Security-Policy": _PAGE_POLICY})

    return app
