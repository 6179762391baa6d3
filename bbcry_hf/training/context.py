"""Trains the context network, which hears the 4 s that end with a doubtful window."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
from transformers import set_seed

from ..audio import CONTEXT_SAMPLES, HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES
from ..corpora import Clip
from ..errors import CorpusError
from ..modeling import BbcryConfig, BbcryForAudioClassification
from ..names import NO_CRY
from ..runtime.backends import load_torch_model, no_weight_bars
from .fitting import fit
from .recipe import ContextStage
from .run import Run
from .sampling import DrawnWindows, Window
from .stages import mined, miner_of, train_student
from .store import fingerprint

# Most cry-free clips are short and most cries long. Neither length nor repetition may give a label away.
EXCERPT_CHANCE, EXCERPT_S = 0.25, (1.0, 3.0)
GOES_ON_CHANCE, GOES_ON_S, GAP_S = 0.88, 24, (0.05, 1.0)
STREAM_START_CHANCE = 0.1
NEW_LAYER_SCALE = 0.1  # a layer that the student lacks starts faint, and so keeps what the rest has learned

logger = logging.getLogger(__name__)


class DrawnContexts:
    """Draws as `windows` does, with the three seconds before each window."""

    def __init__(self, windows: DrawnWindows) -> None:
        self.windows, self.key = windows, fingerprint(windows.key, CONTEXT_SAMPLES)
        self.augmenter = windows.augmenter.of_length(CONTEXT_SAMPLES)
        self.kin = defaultdict(list)
        for index, clip in enumerate(windows.clips):
            self.kin[kinship(clip)].append(index)

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, row: int) -> Window:
        rng = np.random.default_rng([self.windows.seed, row])
        index, speed = self.windows.draw(rng)
        audio = self.augmenter(self._going_on(index, round(GOES_ON_S * SAMPLE_RATE * speed), rng), rng, speed)
        if rng.random() < STREAM_START_CHANCE:
            audio[: rng.integers(CONTEXT_SAMPLES - WINDOW_SAMPLES - HOP_SAMPLES + 1)] = 0
        return self.windows.labelled(index, audio)

    def _going_on(self, index: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """The clip or an excerpt of it, mostly followed by itself again or by its kin, with gaps."""
        sound = self.windows.sound(index, rng)
        if rng.random() < EXCERPT_CHANCE:
            samples = int(rng.uniform(*EXCERPT_S) * SAMPLE_RATE)
            starts = rng.integers(max(len(sound) - samples, 0) + 1, size=2)
            sound = max((sound[start : start + samples] for start in starts), key=lambda part: part[::16].std())
        if len(sound) >= length / 2 or rng.random() >= GOES_ON_CHANCE:
            return sound
        kin = self.kin[kinship(self.windows.clips[index])] if rng.random() < 0.5 else None
        parts, gap_s = [sound], rng.uniform(*GAP_S)
        while sum(map(len, parts)) < length:
            parts.append(np.zeros(int(gap_s * rng.uniform(0.3, 1.5) * SAMPLE_RATE), sound.dtype))
            parts.append(self.windows.sound(kin[rng.integers(len(kin))], rng)[:length] if kin else sound)
        return np.concatenate(parts)


def kinship(clip: Clip) -> tuple[str, str, str]:
    """Cries follow the same infant's, and other sounds follow their kind."""
    label = clip.training_label
    return (label, clip.source, clip.kind) if label == NO_CRY else (label, clip.source, clip.group)


def train_context(run: Run, stage: ContextStage) -> Path:
    """Returns the folder of a model of its own, which starts from the student's detector."""
    if not run.config.detects_cries or run.config.front_end != "log_mel":
        raise CorpusError("a `context` needs a log-mel student and a corpus with no_cry clips")
    start = train_student(run, sum(not each.reason_layer for each in run.recipe.stages))
    clips = run.training_clips(stage.reasons)
    miner = miner_of(run, stage, start)
    folder = run.stage_folder("context", stage, start.name, miner and miner.digest, clips)
    if folder.exists():
        return folder

    logger.info("Training the context network")
    student, seed = load_torch_model(start), run.recipe.seed
    windows = DrawnWindows(run.corpus, run.store, clips, run.recipe.drawing_for(stage), stage.windows, seed)
    contexts = DrawnContexts(mined(windows, miner))
    train = run.examples(contexts, features=False).dataset(["input_values", "labels", "kinds"])
    set_seed(seed)
    model = BbcryForAudioClassification(BbcryConfig(**student.config.to_diff_dict() | stage.model))
    learned = student.state_dict()
    model.load_state_dict({key: learned.get(key, new * NEW_LAYER_SCALE) for key, new in model.state_dict().items()})
    with no_weight_bars():
        fit(model, None, stage, train, None, folder, seed, run.precision, len(windows.kinds))
    return folder
