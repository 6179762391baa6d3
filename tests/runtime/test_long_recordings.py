"""Length alone makes no cry, through every interface."""

import csv

import numpy as np
import pytest
import torch
from helpers import DATA, RATE, needs_data, room_with_cries
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import pipeline

import bbcry_hf
from bbcry_hf.modeling.pooling import pool_windows
from bbcry_hf.runtime.backends import open_session
from bbcry_hf.runtime.episodes import Stream
from bbcry_hf.runtime.numpy_pooling import sustained_log_odds
from bbcry_hf.runtime.rules import EpisodeRules
from bbcry_hf.runtime.scoring import Scores
from bbcry_hf.runtime.tracking import episodes_in

runs = st.lists(st.tuples(st.floats(-12, 12, width=32), st.integers(1, 12)), min_size=1, max_size=25)


def logits_of(log_odds):
    pain = np.linspace(0.2, 0.8, len(log_odds))
    return np.stack([-np.asarray(log_odds), np.log(1 - pain), np.log(pain)], axis=1).astype("f4")


def scores_of(log_odds):
    return Scores(logits_of(log_odds), (len(log_odds) + 1) / 2, [])


@settings(max_examples=200)
@given(runs)
def test_a_long_recording_is_crying_exactly_when_it_holds_an_episode(edge, runs):
    scores = scores_of([-9] * 21 + [odds for odds, length in runs for _ in range(length)])
    verdict, episodes = edge.judge(scores), episodes_in(edge.decision, *scores[:2], EpisodeRules())
    assert verdict.crying == bool(episodes) == (verdict.cry_probability >= edge.threshold)


@given(runs)
def test_torch_its_export_and_the_runtime_pool_alike(edge, runs):
    scores = scores_of([odds for odds, length in runs for _ in range(length)])
    logits, checkpoint = scores.window_logits, edge.checkpoint
    expected = pool_windows(torch.from_numpy(logits), 5).numpy()
    graph = open_session(checkpoint.folder / "onnx/pooling.onnx", checkpoint.digests, 1)
    np.testing.assert_allclose(graph.run(None, {"window_logits": logits})[0], expected, atol=1e-4)
    if len(logits) > 20:
        assert -sustained_log_odds(logits) == pytest.approx(expected[0], abs=1e-4)
    else:
        assert edge.pool(scores) == pytest.approx(expected, abs=1e-4)


def test_scattered_lookalikes_are_no_cry_and_hours_of_them_sway_no_reason(edge):
    scattered = [9, *[-9] * 40] * 100
    assert not edge.judge(scores_of(scattered)).crying
    logits = np.float32([[-odds, 0, -9] for odds in scattered] + [[-6, -9, 0]] * 12)
    verdict = edge.judge(Scores(logits, (len(logits) + 1) / 2, []))
    assert (verdict.crying, verdict.reason) == (True, "pain")
    assert pool_windows(torch.from_numpy(logits), 5).softmax(0)[2] > 0.8


@needs_data
def test_minutes_of_speech_are_no_cry_and_three_seconds_of_a_real_one_are(edge):
    with (DATA / "clips.csv").open() as file:
        paths = [row["path"] for row in csv.DictReader(file) if row["kind"] == "adult_speech"]
    speech = np.concatenate([bbcry_hf.load_audio(DATA / path) for path in paths[::3]])
    brief = room_with_cries(60)
    brief[30 * RATE : 33 * RATE] += bbcry_hf.load_audio(DATA / "corvin/AMJ_D01.flac")[: 3 * RATE]
    pipe = pipeline("audio-classification", bbcry_hf.checkpoint_path("bbcry-edge"))
    for audio, crying in ((speech, False), (brief, True)):
        stream = Stream(edge)
        no_cry = next(entry["score"] for entry in pipe(audio) if entry["label"] == "no_cry")
        answers = (
            edge.classify(audio, RATE).crying,
            bool(stream.push(audio) + stream.finish()),
            1 - no_cry >= edge.threshold,
        )
        assert answers == (crying,) * 3
