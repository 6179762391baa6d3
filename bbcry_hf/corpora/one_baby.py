"""Groups for a corpus of one baby, where what must be kept apart is days."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..audio.start_time import stated_start
from .audit import MIN_GROUPS
from .corpus import ONE_BABY_CAUTION, Clip, Corpus

STRETCHES = 10


def grouped_by_time(corpus: Corpus) -> Corpus:
    """By the widest unit of which there are enough. A corpus with several groups, or very few clips, stays as it is."""
    if len({clip.group for clip in corpus.clips}) > 1 or len(corpus.clips) < MIN_GROUPS:
        return corpus
    starts = cache(lambda path: stated_start(Path(path), Path(path).as_posix()))
    ranks = {clip: rank for rank, clip in enumerate(sorted(corpus.clips, key=lambda clip: (clip.path, clip.start_s)))}
    units: dict[str, Callable[[Clip], str]] = {
        "session": lambda clip: clip.session,
        "day": lambda clip: f"{start:%Y-%m-%d}" if (start := starts(clip.path)) else "",
        "file": lambda clip: clip.path,
        "stretch of time": lambda clip: f"stretch {ranks[clip] * STRETCHES // len(corpus.clips) + 1}",
    }
    for unit, name_of in units.items():
        names = [name_of(clip) for clip in corpus.clips]
        if all(names) and len(set(names)) >= (2 if unit == "session" else MIN_GROUPS):
            clips = [replace(clip, group=name) for clip, name in zip(corpus.clips, names, strict=True)]
            source, cautions = f"there is one baby, so each {unit} is one", [*corpus.cautions, ONE_BABY_CAUTION]
            return replace(corpus, clips=clips, group_source=source, cautions=cautions)
    return corpus
