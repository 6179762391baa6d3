"""Runs one job on one upload. The file is gone when the job ends, and the job ends when the browser leaves.

The browser keeps its own copy and sends it again when the model changes, so nothing on the server can expire.
"""

import asyncio
import json
import logging
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from ..audio.recording import Progress
from ..errors import BbcryError
from ..runtime.classifier import Classifier
from .answers import problem

logger = logging.getLogger(__name__)

PROGRESS_EVERY_S, SIGN_OF_LIFE_S = 0.1, 5
PARALLEL_JOBS = 3

Reply = dict[str, Any]


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str
    model: str
    classifier: Classifier
    query: Mapping[str, str]
    progress: Progress


UploadJob = Callable[[Upload], Iterator[Reply]]


class AbandonedError(Exception):
    """Nobody is waiting for the answer any more."""


def upload_route(path: str, job: UploadJob, classifiers: Mapping[str, Classifier], limit_mb: int) -> Route:
    """POST the file as the body, with `name` and `model` in the query. Each reply is a line of JSON."""
    workers = ThreadPoolExecutor(PARALLEL_JOBS)  # its own, so that uploads can't hold up live listeners

    async def answer(request: Request) -> Response:
        query = request.query_params
        name, model = query.get("name", "recording"), query.get("model", "")
        folder = tempfile.TemporaryDirectory(prefix="bbcry-")  # only this user can read it
        try:
            if model not in classifiers:
                raise BbcryError("that model is no longer here; load the page again")
            await save(request, Path(folder.name, "upload"), limit_mb)
        except (BbcryError, ClientDisconnect, OSError) as error:
            folder.cleanup()
            return Response(as_line({"html": problem(name, getattr(error, "strerror", None) or error)}))
        replies = Replies()
        upload = Upload(Path(folder.name, "upload"), name, model, classifiers[model], query, replies.progress)
        workers.submit(replies.fill, job, upload).add_done_callback(lambda _: folder.cleanup())
        return StreamingResponse(
            replies.lines(), media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"}
        )

    return Route(path, answer, methods=["POST"])


def as_line(reply: Reply) -> str:
    return json.dumps(reply) + "\n"


async def save(request: Request, path: Path, limit_mb: int) -> None:
    with path.open("wb") as file:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > limit_mb * 1e6:
                raise BbcryError(f"it is larger than the limit of {limit_mb} MB")
            file.write(chunk)


class Replies:
    """Carries a job's replies from its thread to the response."""

    def __init__(self) -> None:
        self._loop, self._abandoned = asyncio.get_running_loop(), threading.Event()
        self._queue: asyncio.Queue[Reply] = asyncio.Queue()
        self._progress_at = time.monotonic()

    def fill(self, job: UploadJob, upload: Upload) -> None:
        try:
            for reply in job(upload):
                self._send(reply)
        except AbandonedError:
            return
        except Exception:  # the page must never be left waiting
            logger.exception("An upload could not be answered")
            self._send({"html": problem(upload.name, "something went wrong on the server")})
        self._send({"done": True})

    def progress(self, share: float | None) -> None:
        if self._abandoned.is_set():
            raise AbandonedError
        if time.monotonic() - self._progress_at >= PROGRESS_EVERY_S:
            self._progress_at = time.monotonic()
            self._send({"progress": share})

    async def lines(self) -> AsyncIterator[str]:
        reply: Reply = {}
        try:
            while not reply.get("done"):
                try:
                    reply = await asyncio.wait_for(self._queue.get(), SIGN_OF_LIFE_S)
                except TimeoutError:
                    reply = {}
                yield as_line(reply)
        finally:
            self._abandoned.set()

    def _send(self, reply: Reply) -> None:
        self._loop.call_soon_threadsafe(self._queue.put_nowait, reply)
