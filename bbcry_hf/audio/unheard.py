"""All that was not heard of a recording, whether it was lost or the microphone was dead."""

from typing import NamedTuple

from ..spans import Span, merged, total_seconds
from ..text import elapsed, span
from .recording import Recording


class Losses(NamedTuple):
    unheard: list[Span]
    warnings: list[str]


def losses(dead: list[Span], recording: Recording | None = None) -> Losses:
    """Joins a stream's dead stretches with what its file, if it has one, lost."""
    lost, warnings = (recording.unheard, list(recording.warnings)) if recording else ([], [])
    # What was lost is filled with silence, which is not to be reported twice.
    silent = [
        (first, last) for first, last in dead if not any(start - 1 <= first and last <= end + 1 for start, end in lost)
    ]
    if silent:
        length = span(seconds) if (seconds := total_seconds(silent)) >= 1 else "all of it"
        warnings.append(
            f"{length} is digital silence, as from a dead or muted microphone, starting {elapsed(silent[0][0])}"
        )
    return Losses(merged(lost + silent), warnings)
