"""A scanned night as the page shows it, with its files. A new start time needs no new scan."""

from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ..reporting import wording
from ..reporting.rendering import render
from ..scanning.formats import output_texts
from ..scanning.night import Night
from ..text import span

MAX_NIGHT_S = 24 * 3600
MAX_BODY_BYTES = 4 << 20


class Redating(msgspec.Struct):
    night: Night
    model: str


def night_view(night: Night, model: str) -> dict[str, Any]:
    if night.episodes:
        bouts = "1 bout" if len(night.episodes) == 1 else f"{len(night.episodes)} bouts"
        tone, headline = "crying", f"{bouts}, {span(night.crying_s)} of crying."
    else:
        tone = "problem" if night.warnings else "quiet"
        headline = f"{wording.no_crying(night.duration_s, night.unheard, night.warnings)}."
    html = render("night.html", night=night, model=model, tone=tone, headline=headline, span=span, wording=wording)
    return {"html": html, "files": output_texts(night)}


async def redate(request: Request) -> Response:
    if not 0 < int(request.headers.get("content-length", 0)) <= MAX_BODY_BYTES:
        return Response(status_code=413)
    try:
        asked = msgspec.json.decode(await request.body(), type=Redating)
        if not 0 < asked.night.duration_s <= 7 * MAX_NIGHT_S:  # a file may promise more than it holds
            raise ValueError("the night's length is out of range")
        return JSONResponse(night_view(asked.night, asked.model))
    except (msgspec.DecodeError, ValueError, OverflowError):
        return Response(status_code=400)


REDATE_ROUTE = Route("/page/redate", redate, methods=["POST"])
