"""Training a model further, on convolutions that are cached, in int8, or neither."""

import json

import numpy as np
import pytest
import torch
from helpers import bbcry, hiss, write_audio

from bbcry_hf import BbcryError
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.corpora import read_corpus, split_clips
from bbcry_hf.evaluation.heard import HeardAudio
from bbcry_hf.evaluation.unseen import heard_count
from bbcry_hf.modeling import BbcryConfig, BbcryForAudioClassification
from bbcry_hf.runtime.checkpoint import Checkpoint
from bbcry_hf.training.recipe import read_recipe
from bbcry_hf.training.run import Run
from bbcry_hf.training.sampling import PlainWindows
from bbcry_hf.training.stages import train_student
from bbcry_hf.training.students import new_student

RECIPE = """
int8_convolutions = true
mixed_precision = false
validation = 0.2
augmentation = { codecs = [] }
teacher = { name = "bbcry-edge" }
stages = [{ mine = "bbcry-edge", windows = 64, epochs = 1, learning_rate = 1e-5 }]
"""
LABELS = ["no_cry", "discomfort", "pain"]
SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "conv_dim": [32] * 7}


def write_corpus(folder, first_seed):
    for number in range(5):
        for offset, label in enumerate(LABELS):
            seed = first_seed + 3 * number + offset
            audio = hiss(2, seed) if label == "no_cry" else synthetic_cry(2, seed)
            write_audio(folder / label / f"group{seed}" / "a.wav", audio)
    return read_corpus(folder)


def run_of(corpus, folder, *changes):
    return Run(corpus, split_clips(corpus.clips, 0.2, 0.2, 0), read_recipe(None, list(changes)), folder)


def test_a_model_trained_further_keeps_its_weights_licence_and_past(tmp_path):
    earlier, _ = write_corpus(tmp_path / "earlier", 100), write_corpus(tmp_path / "new", 0)
    first = BbcryForAudioClassification(BbcryConfig.from_preset("v4", LABELS, license="mit", **SIZES))
    first.save_pretrained(tmp_path / "first")
    HeardAudio.of(earlier.clips).save(tmp_path / "first")
    (tmp_path / "recipe.toml").write_text(RECIPE)
    options = ["--recipe", tmp_path / "recipe.toml", f"--set=initial={tmp_path / 'first'}", "--out", tmp_path / "run"]
    bbcry("train", tmp_path / "new", *options)

    further = Checkpoint.open(tmp_path / "run/model")
    weights = [
        model.network.encoder.projection.weight
        for model in (first, BbcryForAudioClassification.from_pretrained(further.folder))
    ]
    assert 0 < (weights[0] - weights[1]).abs().max() < 1e-3
    assert (further.config["license"], further.evidence.recipe["initial"]) == ("mit", "first")
    assert heard_count(further, earlier.clips) == len(earlier.clips)
    assert not any("teacher" in caution for caution in further.evidence.cautions)


def test_without_caches_a_stage_learns_the_same_and_stores_no_windows(tmp_path):
    corpus, losses = write_corpus(tmp_path / "corpus", 0), []
    BbcryForAudioClassification(BbcryConfig.from_preset("v4", LABELS, **SIZES)).save_pretrained(tmp_path / "first")
    changes = [f"initial={tmp_path / 'first'}", "teacher.name=bbcry-edge", "stages.epochs=3", "mixed_precision=false"]
    for cache, tables in (("true", {"decoding", "convolutions", "teacher"}), ("false", {"decoding"})):
        run = run_of(corpus, tmp_path / cache, *changes, f"cache_convolutions={cache}", f"cache_teacher={cache}")
        history = json.loads((train_student(run) / "log.json").read_text())["history"]
        losses.append([entry["loss"] for entry in history if "loss" in entry])
        assert {path.name.partition("-")[0] for path in (run.folder / "cache").iterdir()} == tables
    assert len(losses[0]) == 3
    assert losses[1] == pytest.approx(losses[0], rel=2e-3)


def test_int8_features_are_near_the_exact_ones(tmp_path):
    corpus, features = write_corpus(tmp_path / "corpus", 0), []
    for int8 in ("false", "true"):
        run = run_of(corpus, tmp_path, "initial=bbcry-v4", f"int8_convolutions={int8}")
        examples = run.examples(PlainWindows(corpus, run.store, list(range(0, 15, 3))), features=True)
        features.append(examples.batch(list(range(10)), ["features"])["features"].flatten())
    assert not torch.equal(*features)
    assert np.corrcoef(features)[0, 1] > 0.97


def test_only_a_model_that_fits_is_trained_further(tone_corpus, tiny_wav2vec2, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", 0)
    run = run_of(corpus, tmp_path, "initial=bbcry-edge", f"teacher.name={tiny_wav2vec2}")
    assert run.convolutions().config.front_end == "waveform"  # the teacher's
    student = new_student(run)
    assert (student.config.front_end, student.context, student.config.reason_thresholds) == ("log_mel", None, {})
    with pytest.raises(BbcryError, match="--from"):
        run_of(read_corpus(tone_corpus), tmp_path, "initial=bbcry-v4")
    with pytest.raises(BbcryError, match="hidden_size"):
        run_of(corpus, tmp_path, "initial=bbcry-v4", "model.hidden_size=48")
