"""The windows that training sees: each clip cut plainly, or endless augmented draws."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from tqdm import tqdm

from ..audio import SAMPLE_RATE, WINDOW_SAMPLES, Samples, Windower, find_audio
from ..augment import Augmenter, synthetic
from ..augment.augmenter import pick
from ..corpora.corpus import Clip, Corpus, load_clips
from ..errors import CorpusError
from ..names import NO_CRY, SOME_CRY
from .recipe import Recipe
from .store import AudioStore, file_hash, fingerprint

NO_CRY_SHARE = 0.6
# Played faster, adults' laughs and children's speech reach an infant's pitch and formants. Slower, so do birds.
NO_CRY_SPEEDS = {0.52: 0.05, 0.76: 0.11, 1.0: 0.44, 1.3: 0.17, 1.7: 0.15, 2.2: 0.08}
NO_CRY_REVERSED = 0.2
TALK_KINDS = ("speech", "music", "singing")
MIN_NOISE_S = 4
SYNTHETIC, SYNTHETIC_SOUNDS = "synthetic", 400
MINED_SHARE, MINING_DRAWS = 0.5, 3


class Window(NamedTuple):
    audio: Samples
    allowed: list[bool]
    """Which of the model's labels are right for it."""
    kind: int = 0
    """Its place in `sound_kinds`."""


class WindowSet(Protocol):
    key: str

    def __len__(self) -> int: ...

    def __getitem__(self, row: int) -> Window: ...


def sound_kinds(corpus: Corpus) -> list[str]:
    """Crying, and then each kind of cry-free sound."""
    return [SOME_CRY, *sorted({SYNTHETIC, *(clip.kind for clip in corpus.clips if clip.training_label == NO_CRY)})]


class PlainWindows:
    """Each clip as consecutive seconds, the last one ending with the clip."""

    def __init__(self, corpus: Corpus, store: AudioStore, indices: Sequence[int]) -> None:
        self.corpus, self.store = corpus, store
        self.key = fingerprint(store.key, indices)
        self.places = [
            (index, min(start, max(length - WINDOW_SAMPLES, 0)))
            for index in indices
            for length in [len(store.audio(index))]
            for start in range(0, max(length - WINDOW_SAMPLES // 2, 1), WINDOW_SAMPLES)
        ]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, row: int) -> Window:
        index, start = self.places[row]
        windower = Windower()
        whole = windower.push(self.store.audio(index)[start : start + WINDOW_SAMPLES] / np.float32(32768))
        audio = (whole if len(whole) else windower.finish())[0]
        return Window(audio, self.corpus.allowed(self.store.clips[index].training_label))


class DrawnWindows:
    """Augmented windows of the training clips. Row `i` is always the same window, so runs resume and repeat exactly."""

    def __init__(
        self, corpus: Corpus, store: AudioStore, indices: Sequence[int], recipe: Recipe, count: int, seed: int
    ) -> None:
        self.corpus, self.count, self.seed = corpus, count, seed
        self.kinds = sound_kinds(corpus)
        self.clips = [store.clips[index] for index in indices]
        self.versions = [store.versions(index, recipe.augmentation.codecs) for index in indices]
        self.augmenter = build_augmenter(corpus, self.clips, [versions[0] for versions in self.versions], recipe)
        if any(clip.training_label == NO_CRY for clip in self.clips):
            self._add_synthetic_sounds(min(SYNTHETIC_SOUNDS, len(indices)))
        weights = clip_weights(self.clips, recipe.emphasis)
        self.items = [
            (index, speed, weights[index] * share)
            for index, clip in enumerate(self.clips)
            for speed, share in (NO_CRY_SPEEDS if clip.training_label == NO_CRY else {1.0: 1.0}).items()
        ]
        self.cumulative = np.cumsum([weight for _, _, weight in self.items])
        settings = recipe.model_dump(include={"augmentation", "emphasis"})
        self.key = fingerprint(store.key, indices, settings, backgrounds_key(corpus, recipe), count, seed)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, row: int) -> Window:
        rng = np.random.default_rng([self.seed, row])
        index, speed = self.draw(rng)
        return self.labelled(index, self._render(index, speed, rng))

    def draw(self, rng: np.random.Generator) -> tuple[int, float]:
        """A clip's place in `clips`, and the speed to play it at."""
        return self.items[np.searchsorted(self.cumulative, rng.random() * self.cumulative[-1])][:2]

    def sound(self, index: int, rng: np.random.Generator) -> np.ndarray:
        """The clip through one of the codecs. A cry-free one may be reversed."""
        audio = pick(self.versions[index], rng)
        return audio[::-1] if self.clips[index].training_label == NO_CRY and rng.random() < NO_CRY_REVERSED else audio

    def labelled(self, index: int, audio: Samples) -> Window:
        clip = self.clips[index]
        kind = self.kinds.index(clip.kind if clip.training_label == NO_CRY else SOME_CRY)
        return Window(audio, self.corpus.allowed(clip.training_label), kind)

    def mined(self, cry_probabilities: Callable[[Samples], np.ndarray], model_key: str) -> Self:
        """A copy that spends part of its cry-free draws on the sounds and speeds that the model takes for crying."""
        rng = np.random.default_rng(self.seed)
        weights = np.diff(self.cumulative, prepend=0)
        negatives = [i for i, (index, _, _) in enumerate(self.items) if self.clips[index].training_label == NO_CRY]
        hardness = np.zeros(len(weights))
        for start in tqdm(range(0, len(negatives), 16), desc="Mining"):
            batch = negatives[start : start + 16]
            windows = [self._render(*self.items[i][:2], rng) for i in batch for _ in range(MINING_DRAWS)]
            hardness[batch] = cry_probabilities(np.stack(windows)).reshape(len(batch), -1).mean(1) * weights[batch]
        if hardness.any():
            mass = weights[negatives].sum()
            weights[negatives] *= 1 - MINED_SHARE
            weights += hardness * (MINED_SHARE * mass / hardness.sum())
        mined = copy.copy(self)
        mined.cumulative, mined.key = np.cumsum(weights), fingerprint(self.key, model_key)
        return mined

    def _render(self, index: int, speed: float, rng: np.random.Generator) -> Samples:
        return self.augmenter(self.sound(index, rng), rng, speed)

    def _add_synthetic_sounds(self, count: int) -> None:
        rng = np.random.default_rng(0)
        makers = [synthetic.tonal_sound] * 7 + [
            synthetic.noise_machine,
            synthetic.hum,
            lambda n, _: np.zeros(n, np.float32),
        ]
        for number in range(count):
            self.clips.append(Clip("", NO_CRY, f"synthetic-{number}", SYNTHETIC, SYNTHETIC))
            self.versions.append([makers[number % len(makers)](3 * SAMPLE_RATE, rng)])


def background_files(corpus: Corpus, recipe: Recipe) -> tuple[list[str], list[str]]:
    """The impulse responses, and the noises that come from outside the corpus."""
    rooms = [room.path for room in corpus.rooms if not room.check]
    if recipe.room_folder:
        rooms += find_audio([recipe.room_folder])
    return rooms, list(find_audio([recipe.noise_folder])) if recipe.noise_folder else []


def backgrounds_key(corpus: Corpus, recipe: Recipe) -> str:
    try:
        return fingerprint([[file_hash(path) for path in paths] for paths in background_files(corpus, recipe)])
    except IsADirectoryError as error:
        raise CorpusError(f"there are no recordings in {error.filename}") from error


def load_background(path: str) -> Samples:
    return next(load_clips([Clip(path, NO_CRY, path)]))


def build_augmenter(corpus: Corpus, clips: Sequence[Clip], audio: Sequence[np.ndarray], recipe: Recipe) -> Augmenter:
    """Backgrounds come from the training clips and the recipe's folders, never from validation, test or `check`."""
    room_files, noise_files = background_files(corpus, recipe)
    rooms = [load_background(path) for path in room_files]
    noises: list[np.ndarray] = [load_background(path) for path in noise_files]
    talk = []
    for clip, sound in zip(clips, audio, strict=True):
        if clip.training_label != NO_CRY:
            continue
        if clip.kind.endswith(TALK_KINDS):
            talk.append(sound)
        else:
            noises += [sound] * (len(sound) // (MIN_NOISE_S * SAMPLE_RATE))
    return Augmenter(recipe.augmentation, rooms, noises, talk, recipe.seed)


def clip_weights(clips: Sequence[Clip], emphasis: dict[str, float]) -> np.ndarray:
    """How often to draw each clip: labels in balance, and no large group or kind of sound drowning the others."""
    labels = np.array([clip.training_label for clip in clips])
    group_sizes = Counter((clip.group, clip.training_label) for clip in clips)
    kind_sizes = Counter((clip.source, clip.kind) for clip in clips)
    weights = np.array(
        [
            group_sizes[clip.group, label] ** -0.25
            * (emphasis.get(clip.kind, 1.0) * kind_sizes[clip.source, clip.kind] ** -0.5 if label == NO_CRY else 1.0)
            for clip, label in zip(clips, labels, strict=True)
        ]
    )
    reasons = sorted({*labels.tolist()} - {NO_CRY, SOME_CRY})
    shares = {reason: emphasis.get(reason, 1.0) for reason in reasons}
    if SOME_CRY in labels:
        shares[SOME_CRY] = max(2.0 * len(reasons), 1.0)
    if NO_CRY in labels:
        shares[NO_CRY] = sum(shares.values()) * NO_CRY_SHARE / (1 - NO_CRY_SHARE)
    for label, share in shares.items():
        weights[labels == label] *= share / weights[labels == label].sum()
    return weights
