"""Live listening over a WebSocket. No audio touches the disk."""

import json
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from ..audio import MonoResampler
from ..audio.arrays import as_float
from ..runtime.classifier import Classifier
from .sessions import Sessions

MAX_CHUNK_S = 5
UNSUPPORTED_DATA = 1003


def live_routes(classifiers: Mapping[str, Classifier], sessions: Sessions) -> list[BaseRoute]:
    async def listen(socket: WebSocket) -> None:
        """First `{"session", "model", "rate"}`, then chunks of 16-bit samples. Each is answered with the state."""
        await socket.accept()
        with suppress(WebSocketDisconnect):
            try:
                opening = json.loads(await socket.receive_text())
                classifier, rate = classifiers[opening["model"]], float(opening["rate"])
                resampler = MonoResampler(rate, 1)
                session = await run_in_threadpool(sessions.find, str(opening["session"]), classifier)
                async for chunk in socket.iter_bytes():
                    samples = as_float(np.frombuffer(chunk, "<i2"))
                    if len(samples) > MAX_CHUNK_S * rate:
                        raise ValueError("the chunk is too long")
                    state = await run_in_threadpool(session.hear, resampler.push(samples[None]), classifier)
                    await socket.send_json(state)
            except (ValueError, KeyError, TypeError):
                await socket.close(UNSUPPORTED_DATA)

    def stop(request: Request) -> Response:
        """Apart from the socket, which may be down when Stop is pressed."""
        sessions.end(request.query_params.get("session", ""))
        return Response(status_code=204)

    return [WebSocketRoute("/live", listen), Route("/page/stop", stop, methods=["POST"])]
