"""Measures someone else's predictions, with the same intervals and controls."""

from typing import NamedTuple

import numpy as np

from ..corpora import Clip, Corpus
from ..corpora.labels import meaning, normal_label
from ..errors import CorpusError
from ..names import NO_CRY, SOME_CRY
from ..runtime.evidence import Results
from .detection import detection_figures
from .measure import cautions
from .reasons import reason_figures
from .unseen import NO_RECORD

AUDIOSET_CRY = "baby cry, infant cry"
THRESHOLD, TINY = 0.5, 1e-12


class Predictions(NamedTuple):
    clips: list[Clip]
    labels: list[str]
    probabilities: np.ndarray
    """(clips, labels)."""


def label_meaning(label: str, corpus: Corpus) -> str:
    name = normal_label(label)
    return SOME_CRY if name == AUDIOSET_CRY else corpus.renamed.get(name) or meaning(name)


def measure_predictions(corpus: Corpus, predictions: Predictions) -> Results:
    """Detection is measured if the model has a label for crying or for its absence, and reasons if it shares two."""
    clips, meanings = predictions.clips, np.array([label_meaning(label, corpus) for label in predictions.labels])
    reasons = [label for label in corpus.labels if label not in (NO_CRY, SOME_CRY) and label in meanings]
    detects = NO_CRY in meanings or SOME_CRY in meanings
    if not detects and len(reasons) < 2:
        raise CorpusError(
            f"the model's labels ({', '.join(predictions.labels[:8])}) are not the corpus's "
            f"({', '.join(corpus.labels)}); match them with --label CORPUS_LABEL=MODEL_LABEL"
        )

    def mass(chosen: np.ndarray) -> np.ndarray:
        return predictions.probabilities[:, chosen].sum(1)

    cry = mass(np.isin(meanings, [SOME_CRY, *reasons]) if SOME_CRY in meanings else meanings != NO_CRY)
    against_cry, judged = np.log((1 - cry).clip(TINY) / cry.clip(TINY))[:, None], len(clips) if detects else 0
    results = Results(
        corpus=corpus.name,
        clips=len(clips),
        groups=len({clip.group for clip in clips}),
        cautions=[*cautions(corpus, leaky=False), NO_RECORD],
        detection=detection_figures(clips[:judged], against_cry[:judged], THRESHOLD),
        cry_scores=[],
        left_out={"no_prediction": len(corpus.clips) - len(clips)},
    )
    if len(reasons) > 1 and (rows := [row for row, clip in enumerate(clips) if clip.label in reasons]):
        given = np.stack([mass(meanings == reason)[rows] for reason in reasons], axis=1) + TINY
        given /= given.sum(1, keepdims=True)
        results.reasons = reason_figures(corpus, [clips[row] for row in rows], reasons, given)
        results.reasons.proven = False
        results.reasons.doubts.append("the model may have heard this audio")
    if shared := {clip.group for clip in clips} & {clip.group for clip in set(corpus.clips) - set(clips)}:
        results.cautions.append(
            f"{len(shared)} of the {results.groups} tested groups have other clips in the corpus. "
            "If the model was trained on those, its test LEAKS."
        )
    return results
