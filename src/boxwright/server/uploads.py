"""Taking one picture out of a request, within limits of size and time."""

import asyncio
from typing import Any

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from boxwright.detection.detector import Settings

_SECONDS = 60


async def read_upload(request: Request, max_megabytes: float) -> tuple[bytes, str | None]:
    """The picture's bytes, and its file name if it came in a form."""
    body = await _read_body(request, max_megabytes)
    if not body:
        raise HTTPException(400, "the request is empty; send a picture as its body or in a form")
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return body, None

    async def replay() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    try:
        async with Request(request.scope, replay).form(max_files=10, max_fields=10) as form:
            if form.keys() & Settings.__annotations__.keys():
                raise HTTPException(422, "a form holds no settings; put ?score=S in the address")
            files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
            if len(files) != 1:
                raise HTTPException(400, f"the form should hold one file, not {len(files)}")
            return await files[0].read(), files[0].filename
    except ValueError as error:
        raise HTTPException(400, f"the form is malformed: {error}") from None


async def unless_abandoned(job: asyncio.Future[bytes], request: Request) -> bytes:
    """The job's result. It is cancelled if the client, whose upload has been read, hangs up."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    watcher = asyncio.create_task(hang_up())
    either: list[asyncio.Future[Any]] = [job, watcher]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        watcher.cancel()
        dropped = job.cancel()
    if dropped:
        raise HTTPException(400, "the client did not wait for the answer")
    return job.result()


async def _read_body(request: Request, max_megabytes: float) -> bytes:
    most, chunks, size = max_megabytes * 2**20, [], 0
    too_large = f"the upload is over the limit of {max_megabytes:g} MB"
    if int(request.headers.get("content-length", 0)) > most:
        raise HTTPException(413, too_large)
    try:
        async with asyncio.timeout(_SECONDS):
            async for chunk in request.stream():
                if (size := size + len(chunk)) > most:
                    raise HTTPException(413, too_large)
                chunks.append(chunk)
    except TimeoutError:
        raise HTTPException(408, f"the upload took over {_SECONDS} seconds") from None
    except ClientDisconnect:
        raise HTTPException(400, "the upload was cut off") from None
    return b"".join(chunks)
