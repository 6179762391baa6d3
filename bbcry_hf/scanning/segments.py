"""Scans a take. A recorder's segments are heard as one stream, so a bout that spans files is one bout."""

from bisect import bisect_right
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

from ..audio import Recording
from ..audio.unheard import losses
from ..errors import AudioError
from ..runtime.classifier import Classifier
from ..runtime.episodes import Stream
from ..runtime.rules import EpisodeRules
from ..runtime.tracking import Change
from ..spans import merged, total_seconds
from ..text import span
from .night import Night, scan, shifted
from .takes import Segment, Take

SEAM_S = 2.5  # names give whole seconds, so files that are this close follow each other


def scan_take(classifier: Classifier, take: Take, rules: EpisodeRules) -> list[Night]:
    """One night, unless no file follows another, as with voice memos. What can't be read has an `error`."""
    if len(take.segments) == 1:
        (segment,) = take.segments
        try:
            return [replace(scan(classifier, segment.path, rules), start=segment.start)]
        except AudioError as error:
            return [Night(segment.path, 0.0, [], start=segment.start, error=str(error))]
    runs = [Run(classifier, rules)]
    for segment in take.segments:
        if not runs[-1].is_followed_by(segment):
            runs[-1].finish()
            runs.append(Run(classifier, rules))
        runs[-1].hear(segment)
    runs[-1].finish()
    files = [file for run in runs for file in run.files]
    return [joined(take.title, files)] if len(runs) < len(files) else files


def seconds_between(earlier: datetime | None, later: datetime | None) -> float:
    assert earlier and later
    return later.timestamp() - earlier.timestamp()


class Run:
    """Segments with no gap between them. Each episode goes to the file in which it begins."""

    def __init__(self, classifier: Classifier, rules: EpisodeRules) -> None:
        self.files: list[Night] = []
        self._stream = Stream(classifier, rules)
        self._starts_s: list[float] = []
        self._changes: list[Change] = []

    def is_followed_by(self, segment: Segment) -> bool:
        if not self.files:
            return True
        heard_s = self._stream.position_s - self._starts_s[-1]
        return (
            not self.files[-1].error and abs(seconds_between(self.files[-1].start, segment.start) - heard_s) <= SEAM_S
        )

    def hear(self, segment: Segment) -> None:
        recording, start_s, error = Recording(segment.path), self._stream.position_s, None
        try:
            self._changes += self._stream.push_recording(recording)
        except AudioError as failure:
            error = str(failure)
        duration_s = max([self._stream.position_s - start_s, *(end_s for _, end_s in recording.unheard)])
        self._starts_s.append(start_s)
        self.files.append(
            Night(segment.path, duration_s, [], recording.unheard, recording.warnings, segment.start, error)
        )

    def finish(self) -> None:
        for change in (*self._changes, *self._stream.finish()):
            if not change.began:
                number = bisect_right(self._starts_s, change.episode.start_s) - 1
                self.files[number].episodes.append(shifted(change.episode, -self._starts_s[number]))
        dead = self._stream.dead
        for file, start_s in zip(self.files, self._starts_s, strict=True):
            silent = merged((max(first - start_s, 0), min(last - start_s, file.duration_s)) for first, last in dead)
            file.unheard, file.warnings = merged(file.unheard + silent), file.warnings + losses(silent).warnings


def joined(title: str, files: list[Night]) -> Night:
    starts_s = [seconds_between(files[0].start, file.start) for file in files]
    placed = list(zip(files, starts_s, strict=True))
    gaps = [
        (start_s + file.duration_s, next_s)
        for (file, start_s), (_, next_s) in pairwise(placed)
        if file.error or next_s - start_s - file.duration_s > SEAM_S
    ]
    within = [(start_s + first, start_s + last) for file, start_s in placed for first, last in file.unheard]
    warnings = [f"no readable file covers {span(total_seconds(gaps))}, in {len(gaps)} place(s)"] if gaps else []
    if flawed := [file for file in files if file.error or file.warnings]:
        first = flawed[0]
        warnings.append(
            f"{len(flawed)} file(s) were not heard whole, first {first.title}: {first.error or first.warnings[0]}"
        )
    return Night(
        title,
        max(start_s + file.duration_s for file, start_s in placed),
        [shifted(episode, start_s) for file, start_s in placed for episode in file.episodes],
        merged(gaps + within),
        warnings,
        files[0].start,
        files=[file for file in files if file.episodes or file.error or file.warnings],
    )
