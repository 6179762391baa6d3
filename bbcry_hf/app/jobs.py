"""What the server does with a clip and with a night."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta, timezone

from ..audio import Recording
from ..audio.start_time import stated_start
from ..corpora.corpus import Clip, cut_clips
from ..errors import AudioError
from ..scanning.night import Night, scan
from .answers import answer_clip, problem
from .media import playable
from .night_view import MAX_NIGHT_S, night_view
from .uploads import Reply, Upload

LEAD_S, MAX_EXCERPT_S, MAX_EXCERPTS = 1, 30, 300


def clip_job(upload: Upload) -> Iterator[Reply]:
    """The answer first, and then its sound, which takes longer to make."""
    try:
        answer = answer_clip(upload.classifier, upload.model, str(upload.path), upload.name, upload.progress)
    except AudioError as error:
        yield {"html": problem(upload.name, error)}
        return
    yield {"html": answer.html}
    yield {"sound": playable(answer.waveform)}


def night_job(upload: Upload) -> Iterator[Reply]:
    """The diary first, and then the start of each bout as sound."""
    try:
        night = scan(upload.classifier, upload.path, max_duration_s=MAX_NIGHT_S, progress=upload.progress)
    except AudioError as error:
        yield {"html": problem(upload.name, error)}
        return
    night.title = upload.name
    found = asdict(night)
    start = stated_start(upload.path, upload.name, timezone(timedelta(minutes=int(upload.query.get("zone", 0)))))
    night.start = start and start.replace(tzinfo=None)  # the page's field holds the time on the wall
    yield night_view(night, upload.model) | {"found": found, "start": night.start.isoformat() if night.start else ""}
    yield from excerpts(night, upload)


def excerpts(night: Night, upload: Upload) -> Iterator[Reply]:
    clips = [
        Clip("", "", "", start_s=max(bout.start_s - LEAD_S, 0), end_s=min(bout.end_s, bout.start_s + MAX_EXCERPT_S))
        for bout in night.episodes[:MAX_EXCERPTS]
    ]
    for number, audio in cut_clips(Recording(upload.path, progress=upload.progress), clips) if clips else ():
        yield {"bout": number, "sound": playable(audio)}
