"""The shipped models still give the figures in the docs, which are generated from their evidence."""

import numpy as np
import pytest
from helpers import DATA, needs_data
from scipy.special import expit
from scipy.stats import binom

import bbcry_hf
from bbcry_hf.corpora import read_corpus, split_clips
from bbcry_hf.evaluation.clip_scores import score_clips
from bbcry_hf.evaluation.unseen import unseen_clips


@needs_data
@pytest.mark.parametrize(("name", "step"), [("bbcry-edge", 2), ("bbcry-v4", 8)])
def test_real_unseen_cries_and_other_sounds(name, step):
    classifier, clips = bbcry_hf.load(name, threads=1), read_corpus(DATA).clips
    evidence = classifier.checkpoint.evidence
    split = split_clips(clips, *(evidence.recipe[key] for key in ("validation", "test", "seed")))
    tested = unseen_clips(classifier.checkpoint, [clips[index] for index in split.test]).clips
    cries = [clip for clip in tested if clip.label not in ("no_cry", "unsure")]
    others = [clip for clip in tested if clip.label == "no_cry"]
    assert (len(cries), len(others)) == (evidence.detection.cries, evidence.detection.other_sounds)

    cry_scores, other_scores = (expit(-score_clips(classifier, part)[:, 0]) for part in (cries, others[::step]))
    np.testing.assert_allclose(np.sort(cry_scores), evidence.cry_scores, atol=0.03)
    assert np.mean(cry_scores >= classifier.threshold) == pytest.approx(evidence.detection.found.value, abs=0.012)
    fewest, most = binom.interval(0.99, len(other_scores), evidence.detection.false_positives.value)
    assert fewest <= np.sum(other_scores >= classifier.threshold) <= most
