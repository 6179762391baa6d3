"""How well the reasons for crying are told apart, and whether that is evidence enough to name one."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from msgspec.structs import asdict

from ..corpora import Clip, Corpus
from ..corpora.audit import MIN_TEST_GROUPS
from ..corpora.corpus import ONE_BABY_CAUTION
from ..runtime.decision import Decision
from ..runtime.evidence import Answers, Classification, Figure, Reasons
from .controls import run_controls
from .detection import calibration_error
from .intervals import auc, by_group_and_seed, column, figure, share, sure_figure
from .metrics import accuracy, balanced_accuracy, confusion_matrix, macro_f1

NOT_HEARD, UNSURE_OF_REASON = "(no cry heard)", "(unsure)"


def mean_auc(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Each present label against the rest, averaged. With two labels this is the plain AUC."""
    return float(np.mean([auc(targets == label, probabilities[:, label]) for label in np.unique(targets)]))


def classification_figures(clips: Sequence[Clip], labels: list[str], probabilities: np.ndarray) -> Classification:
    """`probabilities` is (clips, labels), or that for several seeds, one below the other."""
    groups = by_group_and_seed(clips, len(probabilities))
    targets = np.resize([labels.index(clip.label) for clip in clips], len(probabilities))
    predictions = probabilities.argmax(1)

    def from_matrix(statistic: Callable[[np.ndarray], float]) -> Figure:
        def resampled(targets: np.ndarray, predictions: np.ndarray) -> float:
            return statistic(confusion_matrix(targets, predictions, len(labels)))

        return sure_figure(resampled, groups, targets, predictions)

    return Classification(
        accuracy=from_matrix(accuracy),
        balanced_accuracy=from_matrix(balanced_accuracy),
        macro_f1=from_matrix(macro_f1),
        auc=figure(mean_auc, groups, targets, probabilities),
        calibration_error=sure_figure(calibration_error, groups, predictions == targets, probabilities.max(1)),
        recall={name: share(groups[targets == i], predictions[targets == i] == i) for i, name in enumerate(labels)},
        confusion=confusion_matrix(targets, predictions, len(labels)).tolist(),
    )


def control_figures(corpus: Corpus, clips: Sequence[Clip], labels: list[str]) -> dict[str, Classification]:
    """The controls on `clips`. The probes are cross-validated over all the corpus's clips with these labels."""
    labelled = [clip for clip in corpus.clips if clip.label in labels]
    rows = {clip: row for row, clip in enumerate(labelled)}
    commonest = Counter(clip.label for clip in labelled).most_common(1)[0][0]
    controls = {"commonest_class": np.tile(np.eye(len(labels))[labels.index(commonest)], (len(labelled), 1))}
    controls |= vars(run_controls(labelled, labels))
    chosen = [rows[clip] for clip in clips]
    return {name: classification_figures(clips, labels, values[chosen]) for name, values in controls.items()}


def reason_figures(
    corpus: Corpus, clips: Sequence[Clip], labels: list[str], probabilities: np.ndarray, leaky: bool = False
) -> Reasons:
    """The model's figures on unseen clips with a reason, the controls, and the ruling."""
    figures = classification_figures(clips, labels, probabilities)
    controls = control_figures(corpus, clips, labels)
    doubts = doubts_about(figures, controls, leaky, corpus.has_real_groups)
    if ONE_BABY_CAUTION in corpus.cautions:
        doubts.append("all of it is one baby")
    return Reasons(**asdict(figures), labels=labels, controls=controls, proven=not doubts, doubts=doubts)


def doubts_about(
    figures: Classification, controls: dict[str, Classification], leaky: bool, real_groups: bool
) -> list[str]:
    """Why the reasons can't be named; empty if they can."""
    doubts = []
    if leaky:
        doubts.append("the split is random, so it leaks")
    if not real_groups:
        doubts.append("each file is its own group, which is no evidence of unseen infants")
    if thin := [name for name, recall in figures.recall.items() if not recall or recall.groups < MIN_TEST_GROUPS]:
        doubts.append(f"fewer than {MIN_TEST_GROUPS} unseen groups were tested for {', '.join(thin)}")
    score = figures.balanced_accuracy
    if score.low <= 1 / len(figures.recall):
        doubts.append("the interval of its balanced accuracy reaches down to chance")
    if score.value <= controls["background_probe"].balanced_accuracy.value:
        doubts.append("a probe that hears only the background does as well")
    return doubts


def answers(decision: Decision, logits: np.ndarray) -> list[str]:
    """What `classify` would say of each clip, were the model's reasons proven."""
    decision = replace(decision, reasons_proven=True)
    return [
        (decision.reason(row) or UNSURE_OF_REASON) if decision.is_crying(row) else NOT_HEARD for row in logits.tolist()
    ]


def answer_figures(clips: Sequence[Clip], given: Sequence[str], reasons: list[str]) -> Answers:
    """For each kind of cry, how often each answer is given."""
    kinds = np.array(
        [clip.label if clip.has_reason else f"{clip.kind or clip.label} (reason unknown)" for clip in clips]
    )
    groups, said = column(clips, "group"), np.array(given)
    return {
        kind: {
            name: share(groups[kinds == kind], said[kinds == kind] == name)
            for name in (*reasons, UNSURE_OF_REASON, NOT_HEARD)
        }
        for kind in sorted(set(kinds.tolist()))
    }
