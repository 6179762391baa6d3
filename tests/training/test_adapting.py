"""From long recordings to a model of one's own, and back."""

import numpy as np
import pytest
from helpers import RATE, bbcry, hiss, json_lines, tone, write_audio

import bbcry_hf
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.runtime.checkpoint import Checkpoint


def test_scan_edit_train_evaluate(edge, tmp_path):
    """Each synthetic night has two cries, and the second has a whistle in it."""
    for infant in range(6):
        first, second = synthetic_cry(4, 2 * infant), synthetic_cry(4, 2 * infant + 1)
        second = second + tone(3000, 4, infant) / 10
        audio = (
            hiss(36, infant)
            + np.r_[np.zeros(4 * RATE, "f4"), first, np.zeros(16 * RATE, "f4"), second, np.zeros(8 * RATE, "f4")]
        )
        write_audio(tmp_path / f"nights/baby{infant}/night.wav", audio)
    bbcry("scan", "nights", "--out", "labels", cwd=tmp_path)
    assert "model-labelled" in bbcry("inspect", "labels", cwd=tmp_path).stdout
    assert "12 clips" in bbcry("inspect", "labels/episodes.csv", cwd=tmp_path).stdout
    for path in tmp_path.glob("labels/*.labels.txt"):
        path.write_text(path.read_text().replace("cry", "tired", 1).replace("cry", "hungry"))

    corpus = ["labels", "--label", "unlabelled=no_cry"]
    done = bbcry("train", *corpus, "--from", "bbcry-edge", "--set", "stages.windows=3000", "--out", "run", cwd=tmp_path)
    assert "model-labelled" not in done.stdout
    adapted = bbcry_hf.load(tmp_path / "run/model")
    assert (adapted.checkpoint.labels, adapted.threshold) == (["no_cry", "hungry", "tired"], edge.threshold)
    assert adapted.checkpoint.config["detector_config"] is None  # as fast as the model that it started from
    assert adapted.checkpoint.has_context
    for audio in (synthetic_cry(3, 50), synthetic_cry(3, 50) + hiss(3, level=0.2), hiss(3)):
        expected = edge.classify(audio, RATE).cry_probability
        assert adapted.classify(audio, RATE).cry_probability == pytest.approx(expected, abs=0.02)
    assert Checkpoint.open(tmp_path / "run/model").evidence.reasons.auc.value > 0.9

    (results,) = json_lines(bbcry("evaluate", *corpus, "--model", "run/model", "--json", cwd=tmp_path).stdout)
    episodes = results["episodes"]
    assert (episodes["found"]["value"], episodes["missed"], episodes["false_episodes"]) == (1, 0, 0)
    assert (episodes["recordings"], episodes["minutes_error"]["value"] < 0.05) == (2, True)
