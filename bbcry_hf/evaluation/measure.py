"""Measures a checkpoint on clips that it never heard. A checkpoint's `evidence.json` is made of this."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from ..corpora import Clip, Corpus
from ..corpora.audit import audit_corpus
from ..corpora.corpus import UNGROUPED_CAUTION
from ..corpora.open_audio import clean_yamnet_scores, yamnet_scores
from ..errors import CorpusError
from ..names import DEFAULT_MODEL, NO_CRY, SHIPPED_MODELS, UNSURE
from ..reporting.results import left_out_sentence
from ..runtime.checkpoint import Checkpoint
from ..runtime.classifier import Classifier
from ..runtime.evidence import Detection, Ranking, Results
from .clip_scores import score_clips
from .conditions import fixed_mixes
from .detection import detection_figures, ranking_figures
from .reasons import answer_figures, answers, reason_figures
from .unseen import detector_cautions, unseen_clips

NOISY_TABLE = "noisy.csv"
LEAKY_CAUTION = "LEAKY: the split is random, so the same infants are in training and test. These figures flatter."


def evaluate_unseen(classifier: Classifier, corpus: Corpus) -> tuple[list[Clip], Results]:
    """The clips of groups that the model neither trained nor was tuned on, and its results on them."""
    checkpoint = classifier.checkpoint
    audit_corpus(corpus).require_readable()
    unseen = unseen_clips(checkpoint, corpus.clips)
    if not unseen.clips:
        raise CorpusError(f"nothing of {corpus.name} is left to test on. {left_out_sentence(unseen.left_out)}")
    results = measure(classifier, corpus, unseen.clips)
    results.left_out = unseen.left_out
    results.cautions += unseen.cautions
    if checkpoint.config.get("detector_config") or (checkpoint.evidence and checkpoint.evidence.recipe.get("start")):
        name = checkpoint.evidence.detector_name if checkpoint.evidence else None
        detector = Checkpoint.open(name if name in SHIPPED_MODELS else DEFAULT_MODEL)
        results.cautions += detector_cautions(detector, unseen.clips)
    if unknown := sorted({clip.label for clip in unseen.clips if clip.has_reason} - set(checkpoint.reasons)):
        results.cautions.append(f"The model has no label for {', '.join(unknown)}: those clips count only as cries.")
    if results.reasons and not unseen.is_certain:
        results.reasons.proven = False
        results.reasons.doubts.append("the model may have heard this audio")
    return unseen.clips, results


def cautions(corpus: Corpus, leaky: bool) -> list[str]:
    found = [LEAKY_CAUTION, *corpus.cautions] if leaky else list(corpus.cautions)
    if not corpus.has_real_groups:
        found.append(UNGROUPED_CAUTION)
    return found


def measure(classifier: Classifier, corpus: Corpus, clips: Sequence[Clip], leaky: bool = False) -> Results:
    reasons, logits = classifier.checkpoint.reasons, score_clips(classifier, clips)
    cries = [row for row, clip in enumerate(clips) if clip.label not in (NO_CRY, UNSURE)]
    results = Results(
        corpus=corpus.name,
        clips=len(clips),
        groups=len({clip.group for clip in clips}),
        cautions=cautions(corpus, leaky),
        leaky=leaky,
        detection=detection_figures(clips, logits, classifier.threshold),
        cry_scores=np.sort(expit(-logits[cries, 0])).round(5).tolist(),
    )
    if len(reasons) > 1 and cries:
        given = answers(classifier.decision, logits[cries])
        results.answers = answer_figures([clips[row] for row in cries], given, reasons)
        if rows := [row for row in cries if clips[row].label in reasons]:
            known = [clips[row] for row in rows]
            results.reasons = reason_figures(corpus, known, reasons, np.exp(logits[rows, 1:]), leaky)
    results.noisy = noisy_figures(classifier, corpus, clips)
    results.yamnet, results.yamnet_noisy = yamnet_figures(corpus, clips)
    return results


def noisy_figures(classifier: Classifier, corpus: Corpus, clips: Sequence[Clip]) -> Detection | None:
    """On the fixed mixes in a room, where the corpus has them."""
    if not corpus.tables or not yamnet_scores(corpus.tables / NOISY_TABLE):
        return None
    listed, mixes = fixed_mixes(corpus.tables / NOISY_TABLE, clips)
    return detection_figures(listed, score_clips(classifier, listed, mixes), classifier.threshold) if listed else None


def yamnet_figures(corpus: Corpus, clips: Sequence[Clip]) -> tuple[Ranking | None, Ranking | None]:
    """On the same clips and on their fixed mixes, where the corpus has its scores."""
    if not corpus.tables:
        return None, None

    def figures(chosen: Sequence[Clip], scores: dict[str, float]) -> Ranking | None:
        if not chosen or any(clip.path not in scores for clip in chosen):
            return None
        return ranking_figures(chosen, np.array([scores[clip.path] for clip in chosen]))

    noisy = yamnet_scores(corpus.tables / NOISY_TABLE)
    listed = fixed_mixes(corpus.tables / NOISY_TABLE, clips)[0] if noisy else []
    return figures(clips, clean_yamnet_scores(corpus.tables)), figures(listed, noisy)
