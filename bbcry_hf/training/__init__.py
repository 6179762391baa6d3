"""The teacher, the paper's losses, the trainer, and recipes."""

from .trainer import DistillationArguments, DistillationTrainer
from .wav2vec2 import load_teacher

__all__ = ["DistillationArguments", "DistillationTrainer", "load_teacher"]
