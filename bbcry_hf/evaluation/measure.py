"""Measures a checkpoint on clips that it never heard. A checkpoint's `evidence.json` is made of this."""

from collections.abc import Sequence
from pathlib import Path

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
from ..runtime.evidence import Results
from .clip_scores import score_clips
from .conditions import fixed_mixes
from .detection import detection_figures, ranking_figures
from .reasons import answer_figures, answers, reason_figures
from .unseen import detector_cautions, unseen_clips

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


def measure(
    classifier: Classifier, corpus: Corpus, clips: Sequence[Clip], leaky: bool = False, logits: np.ndarray | None = None
) -> Results:
    """`logits` are the clips' own, if they are already known."""
    reasons = classifier.checkpoint.reasons
    logits = score_clips(classifier, clips) if logits is None else logits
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
    if corpus.tables:
        add_yamnet(results, classifier, corpus.tables, clips)
    return results


def add_yamnet(results: Results, classifier: Classifier, tables: Path, clips: Sequence[Clip]) -> None:
    """YAMNet's figures on the same clips, and both models' on the fixed noisy mixes, where the corpus has them."""
    scores = clean_yamnet_scores(tables)
    if all(clip.path in scores for clip in clips):
        results.yamnet = ranking_figures(clips, np.array([scores[clip.path] for clip in clips]))
    if scores := yamnet_scores(tables / "noisy.csv"):
        listed, mixes = fixed_mixes(tables / "noisy.csv", clips)
        if listed:
            results.noisy = detection_figures(listed, score_clips(classifier, listed, mixes), classifier.threshold)
            results.yamnet_noisy = ranking_figures(listed, np.array([scores[clip.path] for clip in listed]))
