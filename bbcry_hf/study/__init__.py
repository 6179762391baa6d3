"""The paper's experiments on any corpus."""

from .presentation import study_tables
from .study import run_study

__all__ = ["run_study", "study_tables"]
