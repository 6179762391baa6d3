"""Says roughly how long a run will take here, and how much disk it needs, from a timed step of each model."""

import shutil
import time
from collections.abc import Callable, Mapping

import torch
from accelerate import PartialState

from ..audio import CONTEXT_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES
from ..modeling import BbcryForAudioClassification
from ..text import span
from .any_teacher import Teacher, load_classifier
from .recipe import Schedule
from .run import Run
from .stages import has_frozen_convolutions
from .store import CODEC_GROUPS

BATCH = 4
# Measured on one core of a server. The models are timed here.
AUGMENT_S, CODEC_S_PER_HOUR, FINISH_S, FINISH_S_PER_HOUR = 0.0007, 20, 30, 40
FRAMES, FEATURE_SIZE, HALF_BYTES = 49, 512, 2
CHECKPOINT_BYTES_PER_WEIGHT = 2 * 12 + 4  # two checkpoints with Adam's state, and the result


def estimate(run: Run, durations_s: Mapping[int, float]) -> str:
    recipe, train_s = run.recipe, sum(durations_s[index] for index in run.training_clips())
    hours, drawn = sum(durations_s.values()) / 3600, [stage for stage in recipe.stages if stage.windows]
    codecs = {codec for stage in drawn for codec in recipe.drawing_for(stage).augmentation.codecs}
    copies = len({group for group in CODEC_GROUPS if codecs & set(group)})
    seconds = FINISH_S + hours * (FINISH_S_PER_HOUR + copies * CODEC_S_PER_HOUR)
    size = (1 + copies) * hours * 3600 * SAMPLE_RATE * HALF_BYTES

    def windows_of(schedule: Schedule) -> float:
        return schedule.windows or train_s

    student = BbcryForAudioClassification(run.config)
    front_s, rest_s = step_seconds(run, student)
    seconds += 4 * 3600 * hours * (front_s + rest_s)  # calibrating, exporting and measuring
    frozen, teacher_s, teacher_bytes = has_frozen_convolutions(run), 0.0, 0
    if recipe.needs_teacher and run.fine_tunes_teacher:
        model = run.pretrained()
        convolutions_s, teacher_s = step_seconds(run, model)
        teacher_bytes = FRAMES * model.config.hidden_size * model.config.num_hidden_layers * HALF_BYTES
        seconds += windows_of(recipe.teacher) * (convolutions_s + 3 * teacher_s * recipe.teacher.epochs)
        size += model.num_parameters() * CHECKPOINT_BYTES_PER_WEIGHT
    elif recipe.needs_teacher:
        teacher = Teacher(load_classifier(recipe.teacher.name)[0].to(PartialState().device))
        teacher_s, teacher_bytes = timed(run, teacher), FRAMES * teacher.size * teacher.layers * HALF_BYTES
    for stage in recipe.stages:
        # A backward pass takes about twice as long as a forward one.
        step_s = front_s + rest_s if stage.reason_layer else 3 * rest_s + (0 if frozen else 3 * front_s)
        step_s += len(stage.teachers) * (front_s + rest_s) + (AUGMENT_S if stage.windows else 0)
        window_s, window_bytes = stage.epochs * step_s, 0
        if frozen:
            window_s += front_s * (1 if recipe.cache_convolutions else stage.epochs)
            window_bytes += FRAMES * FEATURE_SIZE * HALF_BYTES if recipe.cache_convolutions else 0
        if stage.needs_teacher:
            window_s += teacher_s * (1 if recipe.cache_teacher else stage.epochs)
            window_bytes += teacher_bytes if recipe.cache_teacher else 0
        windows = windows_of(stage) * (1 + (recipe.reason_folds if stage.reasons else 0))
        seconds += windows * window_s
        size += windows * window_bytes + student.num_parameters() * CHECKPOINT_BYTES_PER_WEIGHT
    if context := recipe.context:
        seconds += context.windows * context.epochs * CONTEXT_SAMPLES / WINDOW_SAMPLES * 3 * (front_s + rest_s)
    duration = span(60 * max(round(seconds / 60), 1)).removesuffix(" 0 s")
    return (
        f"From the start, this takes about {duration} here, give or take a factor of two, and "
        f"{max(size / 1e9, 0.1):.1f} GB of disk ({shutil.disk_usage(run.folder).free / 1e9:.0f} GB is free)."
    )


def step_seconds(run: Run, model: BbcryForAudioClassification) -> tuple[float, float]:
    """A window's forward pass through the front end, and through the rest."""
    network = model.network.to(PartialState().device).eval()
    front_s = timed(run, network.front_end)
    return front_s, max(timed(run, network) - front_s, 0)


@torch.no_grad()
def timed(run: Run, step: Callable[[torch.Tensor], object]) -> float:
    device, times = PartialState().device, []
    windows = torch.linspace(-1, 1, WINDOW_SAMPLES, device=device).expand(BATCH, -1)
    for _ in range(2):
        began = time.perf_counter()
        with torch.autocast(device.type, run.precision, enabled=run.precision is not None):
            step(windows)
        windows.sum().item()  # waits for a GPU
        times.append(time.perf_counter() - began)
    return min(times) / BATCH
