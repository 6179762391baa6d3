"""A calm night takes half the work, and all of it is still heard."""

import numpy as np
import pytest
from helpers import RATE, hiss, room_with_cries
from hypothesis import given, settings
from hypothesis import strategies as st

from bbcry_hf.runtime.episodes import Stream
from bbcry_hf.runtime.rules import EpisodeRules
from bbcry_hf.runtime.scoring import score_blocks
from bbcry_hf.runtime.skipping import Skipper
from bbcry_hf.runtime.tracking import episodes_in


class Scripted:
    """Each "window" is its own number, and gets the log-odds that the script has for it."""

    def __init__(self, log_odds):
        self.log_odds, self.scored = np.float32(log_odds), []

    def score(self, windows):
        self.scored += windows
        return -self.log_odds[windows, None]


def skipped_through(log_odds, cuts=()):
    backend = Scripted(log_odds)
    skipper = Skipper(backend, 0.5)
    runs = [run for part in np.split(np.arange(len(log_odds)), sorted(cuts)) for run in skipper.push(part.tolist())]
    return -np.concatenate(runs + skipper.finish())[:, 0], backend.scored


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.sampled_from([-9, -5, -1, 4]), st.integers(1, 40)), min_size=1, max_size=8),
    st.lists(st.integers(0, 200), max_size=8),
)
def test_only_a_window_between_two_calm_ones_is_skipped_however_the_stream_is_cut(runs, cuts):
    log_odds = [odds for odds, length in runs for _ in range(length)]
    found, scored = skipped_through(log_odds, cuts)
    np.testing.assert_array_equal(found, skipped_through(log_odds)[0])
    assert len(scored) == len(set(scored))
    np.testing.assert_array_equal(found[scored], np.float32(log_odds)[scored])
    for row in set(range(len(log_odds))) - set(scored):
        assert row >= 20
        assert {row - 1, row + 1} <= set(scored)
        assert max(found[row - 20 : row + 2]) <= -5


def test_a_calm_hour_takes_half_the_windows():
    assert len(skipped_through([-9] * 7200)[1]) == pytest.approx(3600, abs=12)


@pytest.mark.parametrize("late_s", [0, 0.5])
def test_episodes_are_those_of_scoring_every_window(edge, late_s):
    audio = np.r_[hiss(late_s), room_with_cries(120, (30, 8), (70, 4), (114, 6))]
    stream, whole = Stream(edge), score_blocks(edge.backend, [audio])
    changes = [change for block in np.array_split(audio, 701) for change in stream.push(block)] + stream.finish()
    expected = episodes_in(edge.decision, whole.window_logits, len(audio) / RATE, EpisodeRules())
    assert [change.episode for change in changes if not change.began] == expected
    assert len(expected) == 3
