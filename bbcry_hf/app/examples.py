"""The recordings that a first visitor can try with one tap."""

from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..audio import SAMPLE_RATE
from ..audio.encoding import encode
from ..audio.example import CREDITS_NAME, example_recordings, synthetic_cry

SYNTHETIC_NOTE = "These sounds are synthetic. They show how the page works, and not how accurate it is."


@dataclass(frozen=True)
class Examples:
    files: dict[str, bytes]
    """By the name that is shown."""
    credits: str

    def route(self) -> Route:
        contents = list(self.files.values())

        def send(request: Request) -> Response:
            number = request.path_params["number"]
            if number >= len(contents):
                return Response(status_code=404)
            return Response(contents[number], media_type="application/octet-stream")

        return Route("/page/examples/{number:int}", send)


def read_examples(folder: Path | None) -> Examples:
    if folder is None:
        noise = np.random.default_rng(0).normal(0, 0.05, 5 * SAMPLE_RATE).astype(np.float32)
        return Examples(
            {"A synthetic cry": encode(synthetic_cry()), "Synthetic white noise": encode(noise)}, SYNTHETIC_NOTE
        )
    files = {file.name: file.read_bytes() for file in example_recordings(folder)}
    return Examples(files, str(charset_normalizer.from_path(folder / CREDITS_NAME).best() or ""))
