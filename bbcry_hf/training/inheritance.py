"""The models that a student starts or learns from have heard audio of their own, which may be in its test set."""

from ..evaluation.heard import HeardAudio, read_heard
from ..evaluation.unseen import detector_cautions, heard_count
from ..runtime.checkpoint import Checkpoint
from .run import Run
from .teacher import is_bbcry


def inherited_cautions(run: Run, detector: Checkpoint | None) -> list[str]:
    recipe, test = run.recipe, [run.corpus.clips[index] for index in run.split.test]
    cautions = detector_cautions(detector, test) if detector and not run.start else []
    sources = [("starting model", source) for source in (run.start, run.initial) if source]
    teachers = {name for stage in recipe.stages for name in stage.teachers if isinstance(name, str)}
    if recipe.needs_teacher and is_bbcry(recipe.teacher.name):
        teachers.add(recipe.teacher.name)
    elif recipe.needs_teacher and not run.fine_tunes_teacher:
        cautions.append("If the teacher was trained on any of these clips, the figures flatter.")
    for role, source in sources + [("teacher", Checkpoint.open(name)) for name in sorted(teachers)]:
        count = heard_count(source, test)
        if count is None:
            cautions.append(f"The {role} has no record of its audio. If it heard these clips, figures flatter.")
        elif count:
            cautions.append(f"The {role} has heard the groups of {count} of these clips, so figures flatter.")
    return cautions


def with_inherited_audio(heard: HeardAudio, run: Run) -> HeardAudio:
    """A model that was trained further has still heard all that it had before."""
    earlier = read_heard(run.initial) if run.initial else None
    return heard + earlier if earlier else heard
