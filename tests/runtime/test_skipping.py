"""A calm night takes half the work or less, and all of it is still heard."""

from unittest.mock import patch

import numpy as np
import pytest
from helpers import DATA, RATE, hiss, needs_data, room_with_cries
from hypothesis import given, settings
from hypothesis import strategies as st

from bbcry_hf import load_audio
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.augment import effects, synthetic
from bbcry_hf.runtime.episodes import Stream
from bbcry_hf.runtime.rules import EpisodeRules
from bbcry_hf.runtime.scoring import score_blocks
from bbcry_hf.runtime.skipping import Skipper
from bbcry_hf.runtime.steadiness import SteadySound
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
    with patch.object(SteadySound, "goes_on", return_value=False):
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


class Counting:
    """Takes a loud window for crying, and counts the windows that it is given."""

    scored = 0

    def score(self, windows):
        self.scored += len(windows)
        return np.float32([[-4 if heard[-RATE:].std() > 0.1 else 9] for heard in windows])


def test_a_steady_room_is_seldom_scored_however_the_stream_is_cut():
    audio, whole, cut = hiss(600), Counting(), Counting()
    score_blocks(whole, [audio], 0.5)
    assert len(score_blocks(cut, np.array_split(audio, 977), 0.5).window_logits) == 1199
    assert whole.scored == cut.scored < 150


def test_a_steady_sound_that_was_taken_for_crying_never_gets_a_calm_score():
    loud = np.tile(np.random.default_rng(0).normal(0, 0.3, RATE // 2).astype(np.float32), 20)
    for late_s in (0, 0.5):
        for calm_s in np.arange(10, 13, 0.5):
            audio = np.r_[hiss(20 + late_s), loud, hiss(calm_s), loud]
            skipped, whole = (score_blocks(Counting(), [audio], threshold).window_logits for threshold in (0.5, None))
            np.testing.assert_array_equal(skipped, whole)


@pytest.mark.parametrize("seed", range(8))
def test_a_faint_cry_or_a_fan_that_stops_is_a_change(seed):
    rng = np.random.default_rng(seed)
    before, noise = np.split(synthetic.noise_machine(2 * RATE, rng), 2)
    for changed in (effects.mix(synthetic_cry(1), noise, -10), noise / 4, np.zeros(RATE, np.float32)):
        sound = SteadySound()
        assert not sound.goes_on(before)
        assert not sound.goes_on(changed)


@needs_data
def test_real_cries_under_a_noise_machine_start_as_if_every_window_were_scored(edge):
    real_cries = [load_audio(path)[: 10 * RATE] for path in sorted((DATA / "corvin").rglob("*.flac"))[::12]]
    rng, episodes = np.random.default_rng(0), 0
    for cry in real_cries:
        audio = synthetic.noise_machine(40 * RATE, rng)
        audio[25 * RATE :][: len(cry)] += cry * (audio.std() / cry.std() / 2)
        skipped, whole = (
            episodes_in(edge.decision, score_blocks(edge.backend, [audio], threshold).window_logits, 40, EpisodeRules())
            for threshold in (edge.threshold, None)
        )
        assert [(each.start_s, each.end_s) for each in skipped] == [(each.start_s, each.end_s) for each in whole]
        episodes += len(whole)
    assert episodes >= len(real_cries) / 2 > 5
