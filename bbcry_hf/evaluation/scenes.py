"""Episodes in scenes and long nights, mixed from clips that the model never heard."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import chi2
from tqdm import tqdm

from ..audio import SAMPLE_RATE, Samples
from ..augment import effects
from ..corpora import Clip, Corpus
from ..corpora.corpus import load_clips
from ..errors import CorpusError
from ..names import NO_CRY, UNSURE
from ..reporting.tables import Table, counted
from ..runtime.classifier import Classifier
from ..runtime.episodes import Stream
from ..runtime.tracking import Change
from .conditions import TEST_SEED, Conditions, stretch_of
from .intervals import share

SCENE_S = 180  # one room and one ambience: an hour holds 20 bouts and 200 other sounds
BOUT_AT_S, BOUT_S = 48, (10, 25)
DISTRACTIONS_AT_S, MAX_DISTRACTION_S = (2, 16, 30, *range(81, 170, 14)), 10
REPEATED_S, REPEAT_GAP_S = 10, (0.1, 0.5)
SNR_DB = 10
AMBIENCE_HOURS = 8
START_TOLERANCE_S, ALERT_WITHIN_S = 2, 5


@dataclass(frozen=True)
class Scene:
    audio: Samples
    bout: tuple[float, float] | None = None
    group: str = ""


def trimmed(audio: Samples) -> Samples:
    """Without the quiet at either end, so that a bout's start is the start of its sound."""
    loud = np.flatnonzero(np.abs(audio - audio.mean()) >= 0.1 * np.abs(audio - audio.mean()).max())
    return audio[loud[0] : loud[-1] + 1]


def repeated(audio: Samples, rng: np.random.Generator) -> Samples:
    """A sound that goes on for 10 s, as a cat or an alarm does."""
    gap = round(rng.uniform(*REPEAT_GAP_S) * SAMPLE_RATE)
    return np.resize(np.pad(trimmed(audio), (0, gap)), REPEATED_S * SAMPLE_RATE)


def going_on(conditions: Conditions, audio: Samples, rng: np.random.Generator) -> Samples:
    return conditions.noisy_room(SNR_DB, repeated(audio, rng), rng)


def mixed_scenes(conditions: Conditions, clips: Sequence[Clip], count: int) -> Iterator[Scene]:
    """Ambience, one bout of one infant's cries, and ten other sounds outside it, all at 10 dB SNR in a room."""
    by_group = defaultdict(list)
    for clip in clips:
        if clip.label not in (NO_CRY, UNSURE):
            by_group[clip.group].append(clip)
    others = [clip for clip in clips if clip.label == NO_CRY]
    if not by_group or not others:
        raise CorpusError("mixing nights needs both cries and cry-free clips that the model has not heard")
    groups = sorted(by_group)
    for number in range(count):
        rng = np.random.default_rng([TEST_SEED, number])
        audio = stretch_of(conditions.noises, SCENE_S * SAMPLE_RATE, rng)
        audio /= effects.rms(audio)
        room, group = conditions.rooms[rng.integers(len(conditions.rooms))], groups[number % len(groups)]
        cries = [
            trimmed(cry) for cry in load_clips([by_group[group][i] for i in rng.permutation(len(by_group[group]))[:5]])
        ]
        bout = (BOUT_AT_S, BOUT_AT_S + rng.uniform(*BOUT_S))
        sounds = {
            BOUT_AT_S: np.resize(
                np.concatenate([cry / effects.rms(cry) for cry in cries]), int((bout[1] - bout[0]) * SAMPLE_RATE)
            )
        }
        for at_s in DISTRACTIONS_AT_S:
            other = others[rng.integers(len(others))]
            sounds[at_s] = replace(other, end_s=min(other.end_s or np.inf, other.start_s + MAX_DISTRACTION_S)).load()
        for at_s, sound in sounds.items():
            heard = effects.reverberate(sound, room)
            audio[at_s * SAMPLE_RATE :][: len(heard)] += heard * np.float32(10 ** (SNR_DB / 20) / effects.rms(heard))
        yield Scene(audio, bout, group)


def ambient_scenes(conditions: Conditions, count: int) -> Iterator[Scene]:
    for number in range(count):
        rng = np.random.default_rng([TEST_SEED, number])
        sound = conditions.noises[number % len(conditions.noises)]
        yield Scene(conditions.room(stretch_of([sound], SCENE_S * SAMPLE_RATE, rng), rng))


def score_scenes(heard: Sequence[tuple[Scene, list[Change]]]) -> dict[str, Any]:
    groups, errors_s, delays_s, false, free_s = [], [], [], 0, 0.0
    for scene, changes in heard:
        first, last = scene.bout or (0.0, 0.0)
        free_s += SCENE_S - (last - first)
        began, ended = changes[::2], changes[1::2]
        hits = [
            start
            for start, end in zip(began, ended, strict=True)
            if end.episode.start_s < last and end.episode.end_s > first
        ]
        false += len(began) - len(hits)
        if scene.bout:
            groups.append(scene.group)
            errors_s.append(abs(hits[0].episode.start_s - first) if hits else np.nan)
            delays_s.append(hits[0].at_s - first if hits else np.nan)
    infants, found = np.array(groups), ~np.isnan(errors_s)
    hours = free_s / 3600
    low, high = (
        np.nan_to_num(chi2.ppf(tail, 2 * count)) / 2 / hours for tail, count in ((0.025, false), (0.975, false + 1))
    )
    return {
        "hours_without_crying": hours,
        "false_episodes": false,
        "false_per_hour": {"value": false / hours, "low": float(low), "high": float(high)},
        "bouts_found": share(infants, found),
        "starts_on_time": share(infants[found], np.array(errors_s)[found] <= START_TOLERANCE_S),
        "alerts_on_time": share(infants[found], np.array(delays_s)[found] <= ALERT_WITHIN_S),
        "median_alert_s": float(np.nanmedian(delays_s)) if found.any() else None,
    }


def changes_in(classifier: Classifier, audio: Samples) -> list[Change]:
    stream = Stream(classifier)
    return stream.push(audio) + stream.finish()


def scan_scenes(classifier: Classifier, scenes: Iterator[Scene], count: int) -> dict[str, Any]:
    heard = [
        (replace(scene, audio=scene.audio[:0].copy()), changes_in(classifier, scene.audio))
        for scene in tqdm(scenes, "Nights", count, leave=False, disable=None)
    ]
    return score_scenes(heard)


def scenes_in(hours: float) -> int:
    return round(hours * 3600 / SCENE_S)


def measure_nights(classifier: Classifier, corpus: Corpus, clips: Sequence[Clip], hours: float) -> dict[str, Any]:
    conditions, mixed, ambient = Conditions(corpus, clips), scenes_in(hours), scenes_in(min(hours, AMBIENCE_HOURS))
    return {
        "mixed": scan_scenes(classifier, mixed_scenes(conditions, clips, mixed), mixed),
        "ambience": scan_scenes(classifier, ambient_scenes(conditions, ambient), ambient),
    }


def hourly(scanned: dict[str, Any]) -> str:
    rate = scanned["false_per_hour"]
    return (
        f"{rate['value']:.2f} ({rate['low']:.2f} to {rate['high']:.2f}), "
        f"{scanned['false_episodes']} in {scanned['hours_without_crying']:.1f} h"
    )


def nights_table(results: dict[str, Any]) -> Table:
    mixed, ambience = results["mixed"], results["ambience"]
    rows = [
        ["bouts of 10 s or more found", counted(mixed["bouts_found"])],
        [f"of those, start within {START_TOLERANCE_S} s", counted(mixed["starts_on_time"])],
        [
            f"of those, alert within {ALERT_WITHIN_S} s",
            f"{counted(mixed['alerts_on_time'])}; median {mixed['median_alert_s']} s",
        ],
        ["false episodes an hour, among 200 other sounds", hourly(mixed)],
        [
            "false episodes in ambience alone",
            f"{ambience['false_episodes']} in {ambience['hours_without_crying']:.1f} h",
        ],
    ]
    return Table(
        "Mixed nights",
        ["", "this model"],
        rows,
        "The interval of the hourly rate is Poisson; the others are over infants.",
    )
