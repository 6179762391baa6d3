import numpy as np
import pytest
from scipy.special import expit

from bbcry_hf.corpora import Clip
from bbcry_hf.runtime.decision import Decision
from bbcry_hf.training.reason_thresholds import ReasonTrials, safe_thresholds

REASONS = ["discomfort", "pain"]


def cries(rng, count):
    """Pain is clear close by, and often sounds like discomfort across a room."""
    is_pain = np.arange(count) % 2 == 1
    pain = expit(rng.normal(np.where(is_pain[:, None], [2.0, 0.0], -2.0), 1.5))
    return np.array(REASONS)[is_pain.astype(int)], np.stack([1 - pain, pain], axis=2)


def test_new_pain_cries_are_seldom_called_discomfort_even_across_a_room():
    rng = np.random.default_rng(0)
    labels, scores = cries(rng, 20_000)
    thresholds = [safe_thresholds(REASONS, *cries(rng, 200), rate=0.07)["discomfort"] for _ in range(50)]
    close, far = np.mean([(scores[labels == "pain", :, 0] >= limit).mean(0) for limit in thresholds], axis=0)
    assert (close < 0.01, far) == (True, pytest.approx(0.07, abs=0.01))


def test_a_tested_group_has_no_say_in_a_threshold():
    parts = [ReasonTrials([Clip("", "pain", group)], np.full((1, 2, 2), value)) for value, group in enumerate("abc")]
    assert ReasonTrials.joined(parts, {"b"}).logits[:, 0, 0].tolist() == [0, 2]


def test_what_is_barely_a_cry_gets_no_reason():
    decision, sure_of_pain = Decision(0.5, REASONS, {}, True, 5), [-9.0, 0.0]
    assert [decision.reason([against_cry, *sure_of_pain]) for against_cry in (-0.5, -1.5)] == [None, "pain"]
