"""Live listening over a WebSocket. Each connection has its own watch, and no audio touches the disk."""

import json
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from ..audio import MonoResampler
from ..monitor.events import Event
from ..monitor.settings import WatchSettings
from ..monitor.watch import Watch
from ..runtime.classifier import Classifier
from ..runtime.rules import EpisodeRules

PATH = "/live"
MAX_CHUNK_S = 5
UNSUPPORTED_DATA = 1003


class Listener:
    def __init__(self, classifier: Classifier, rate: float) -> None:
        self.rate, self.heard_s = rate, 0.0
        self.resampler = MonoResampler(rate, 1)
        self.events: list[Event] = []
        self.watch = Watch(classifier, EpisodeRules(), WatchSettings(), self.events.append, now=0.0)

    def hear(self, chunk: bytes) -> dict[str, object]:
        """Takes mono float32 samples, and returns the state."""
        samples = np.frombuffer(chunk, "<f4")
        if len(samples) > MAX_CHUNK_S * self.rate:
            raise ValueError("the chunk is too long")
        self.heard_s += len(samples) / self.rate
        self.watch.hear(self.resampler.push(samples[None]), self.heard_s)
        news = [
            event.message
            for event in self.events
            if event.event in ("started", "stopped", "cant_hear", "hearing_again")
        ]
        self.events.clear()
        return {
            "crying": self.watch.crying,
            "hearing": self.watch.hearing,
            "level_db": max(self.watch.level_db, -100),
            "news": news,
        }


def live_route(classifiers: Mapping[str, Classifier]) -> WebSocketRoute:
    async def listen(socket: WebSocket) -> None:
        """First `{"model", "rate"}`, then chunks of samples; each chunk is answered with the state."""
        await socket.accept()
        with suppress(WebSocketDisconnect):
            try:
                opening = json.loads(await socket.receive_text())
                listener = Listener(classifiers[opening["model"]], float(opening["rate"]))
                async for chunk in socket.iter_bytes():
                    await socket.send_json(await run_in_threadpool(listener.hear, chunk))
            except (ValueError, KeyError, TypeError):
                await socket.close(UNSUPPORTED_DATA)

    return WebSocketRoute(PATH, listen)
