"""The teacher, the paper's losses, the trainer, and recipes."""

from .teacher import load_teacher
from .trainer import DistillationArguments, DistillationTrainer

__all__ = ["DistillationArguments", "DistillationTrainer", "load_teacher"]
