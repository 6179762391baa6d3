import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    BBCRY,
    RATE,
    ROOT,
    bbcry,
    hiss,
    json_lines,
    needs_program,
    running,
    tone,
    wait_for,
    write_audio,
)
from msgspec import to_builtins
from safetensors.torch import load_file
from transformers import pipeline

import bbcry_hf
import bbcry_hf.modeling
from bbcry_hf import BbcryError
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.corpora import Clip, Corpus, read_corpus, split_clips
from bbcry_hf.runtime.checkpoint import Checkpoint
from bbcry_hf.training.calibration import platt_scaling
from bbcry_hf.training.context import DrawnContexts
from bbcry_hf.training.ensemble import Ensemble
from bbcry_hf.training.recipe import read_recipe
from bbcry_hf.training.run import Run
from bbcry_hf.training.sampling import DrawnWindows
from bbcry_hf.training.stages import train_student
from bbcry_hf.training.store import AudioStore

EDGE_RECIPE = """
preset = "edge"
reason_folds = 2
validation = 0.2
stages = [
    { method = "none", windows = 256, epochs = 1, optimizer = "muon", reasons = false, kind_weight = 0.2 },
    { method = "logits", teachers = [1], windows = 256, epochs = 1, optimizer = "muon", mine = true, reasons = false },
    { method = "none", windows = 128, epochs = 1, reason_layer = 2 },
]
context = { windows = 64, epochs = 1, mine = true, model = { num_conv_pos_embeddings = 9 } }
"""


def test_one_command_gives_a_measured_model_with_groups_apart(trained):
    splits = json.loads((trained.parent / "splits.json").read_text())
    groups = [{clip["group"] for clip in splits[part]} for part in ("train", "validation", "test")]
    assert all(groups)
    assert len(set.union(*groups)) == sum(map(len, groups)) == 8
    checkpoint = Checkpoint.open(trained)
    assert checkpoint.labels == ["no_cry", "asphyxia", "hunger"]
    assert checkpoint.evidence.reasons.auc.value > 0.9
    assert checkpoint.evidence.teacher.reasons.auc.value > 0.9
    assert str(trained.parent.parent) not in "".join(path.read_text(errors="ignore") for path in trained.rglob("*.*"))


def test_a_model_of_cries_alone_calls_a_vacuum_cleaner_no_cry(trained, edge):
    vacuum = tone(300, 3, seed=1) * 0.2 + hiss(3, level=0.1)
    classifier, pipe = bbcry_hf.load(trained), pipeline("audio-classification", str(trained))
    assert not classifier.classify(vacuum, RATE).crying
    assert pipe(vacuum)[0]["label"] == "no_cry"
    cry = synthetic_cry()
    assert classifier.classify(cry, RATE).cry_probability == pytest.approx(
        edge.classify(cry, RATE).cry_probability, abs=0.03
    )


def test_evaluate_leaves_out_the_groups_that_the_model_heard(trained, tone_corpus, tmp_path):
    (results,) = json_lines(bbcry("evaluate", tone_corpus, "--model", trained, "--json").stdout)
    assert results["reasons"] == to_builtins(Checkpoint.open(trained).evidence.reasons)
    assert set(results["reasons"]["controls"]) == {
        "commonest_class",
        "grouped_probe",
        "random_probe",
        "background_probe",
    }


def test_a_killed_run_and_two_processes_reach_the_same_weights(tone_corpus, tiny_recipe, tmp_path, launch):
    arguments = [tone_corpus, "--recipe", tiny_recipe, "--set", "stages.epochs=8", "--set", "model.dropout=0"]
    recipe, corpus = read_recipe(tiny_recipe, arguments[4::2]), read_corpus(tone_corpus)
    run = Run(
        corpus, split_clips(corpus.clips, recipe.validation, recipe.test, recipe.seed), recipe, tmp_path / "whole"
    )
    whole = train_student(run)
    with running(
        [*BBCRY, "train", *arguments, "--out", tmp_path / "cut"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        wait_for(lambda: list(tmp_path.glob("cut/stages/student1-*.unfinished/checkpoint-*/trainer_state.json")), 300)
    assert not (tmp_path / "cut/stages" / whole.name).exists()
    bbcry("train", *arguments, "--out", tmp_path / "cut")
    torch.testing.assert_close(
        load_file(tmp_path / "cut/stages" / whole.name / "model.safetensors"), load_file(whole / "model.safetensors")
    )

    launch(ROOT / "scripts/train.py", *arguments, "--out", tmp_path / "two")
    assert Checkpoint.open(tmp_path / "two/model").evidence.reasons.auc.value > 0.9


@needs_program("sox")
def test_an_augmented_student_is_trained_within_a_budget(tone_corpus, tmp_path):
    corpus = shutil.copytree(tone_corpus, tmp_path / "corpus")
    for number in range(8):
        write_audio(corpus / "no_cry" / f"room{number}" / "a.wav", hiss(5, number))
        write_audio(corpus / "cry" / f"baby{number}" / "a.wav", synthetic_cry(2, number))
    (tmp_path / "recipe.toml").write_text(EDGE_RECIPE)
    arguments = ["train", corpus, "--recipe", tmp_path / "recipe.toml", "--out", tmp_path / "run"]
    assert "What the budget costs" in bbcry(*arguments, "--max-size", 600).stdout
    checkpoint = Checkpoint.open(tmp_path / "run/model")
    assert checkpoint.has_context
    assert sum(path.stat().st_size for path in checkpoint.folder.glob("onnx/*_int8.onnx")) <= 600_000
    assert checkpoint.evidence.folds.reasons.accuracy.groups == 8
    first, second = (json.loads(next(tmp_path.glob(f"run/stages/student{n}-*/log.json")).read_text()) for n in (1, 2))
    assert ("kind_loss" in first["history"][0], "prediction_loss" in second["history"][0]) == (True, True)
    assert len(list(tmp_path.glob("run/stages/student1-*"))) == 2  # one for each size, shared by the folds
    detectors = [load_file(path) for path in tmp_path.glob("run/stages/student[23]-*/model.safetensors")]
    assert len({weights["network.front_end.convs.1.running_mean"].sum().item() for weights in detectors}) == 2
    assert "no student fits" in bbcry(*arguments, "--max-size", 1, status=1).stderr


def test_draws_repeat_and_mining_finds_the_hard_sound(tmp_path):
    sounds = {"cry": synthetic_cry(2), "easy": hiss(2), "hard": tone(3000, 2, 0)}
    clips = [
        Clip(str(write_audio(tmp_path / f"{k}.wav", v)), "cry" if k == "cry" else "no_cry", k)
        for k, v in sounds.items()
    ]
    recipe = read_recipe(None, ["augmentation.codecs=[]", "augmentation.noise_machine=0", "augmentation.noise=0"])
    run = Run(Corpus("three", clips), split_clips(clips, 0, 0, 0), recipe, tmp_path)
    windows = DrawnWindows(run.corpus, run.store, [0, 1, 2], recipe, 100, seed=0)
    np.testing.assert_array_equal(windows[7][0], windows[7][0])

    def shrill(audio):
        power = np.abs(np.fft.rfft(audio)) ** 2
        return 1.0 * (power[..., 2000:6000].max(-1) > 0.2 * power.sum(-1))

    before, after = (
        np.mean([shrill(source[row][0]) for row in range(300)]) for source in (windows, windows.mined(shrill, ""))
    )
    assert after > 1.5 * before > 0


def test_stored_audio_is_mapped_and_not_copied(tmp_path):
    sounds = [hiss(1 + number / 10, number) for number in range(40)]
    store = AudioStore(
        [Clip(str(write_audio(tmp_path / f"{n}.wav", s)), "cry", "") for n, s in enumerate(sounds)], tmp_path
    )
    for number, sound in enumerate(sounds):
        assert np.corrcoef(store.audio(number), sound)[0, 1] > 0.999
        assert np.shares_memory(store.audio(number), store.audio(number))


def test_contexts_repeat_and_length_gives_no_label_away(tmp_path):
    sounds = {"cry": tone(400, 7, 0), "no_cry": tone(900, 0.6, 0)}
    clips = [Clip(str(write_audio(tmp_path / f"{k}.wav", v)), k, k) for k, v in sounds.items()]
    quiet = [f"augmentation.{name}=0" for name in ("noise", "noise_machine", "hum", "room")]
    recipe = read_recipe(None, ["augmentation.codecs=[]", *quiet])
    run = Run(Corpus("two", clips), split_clips(clips, 0, 0, 0), recipe, tmp_path)
    contexts = DrawnContexts(DrawnWindows(run.corpus, run.store, [0, 1], recipe, 200, seed=0))
    np.testing.assert_array_equal(contexts[7].audio, contexts[7].audio)
    drawn = [contexts[row] for row in range(200)]
    assert {len(each.audio) for each in drawn} == {4 * RATE}
    for is_free in (True, False):
        began_earlier = [np.abs(each.audio[: 2 * RATE]).max() > 0.1 for each in drawn if each.allowed[0] == is_free]
        assert 0.55 < np.mean(began_earlier) < 0.95


def test_an_ensemble_teaches_its_mean_and_keeps_reasons_from_a_stage_that_folds_share():
    folders = [Path(bbcry_hf.checkpoint_path(name)) for name in ("bbcry-edge", "bbcry-v4")]
    labels, window = ["no_cry", "discomfort", "pain"], torch.from_numpy(synthetic_cry(1))[None]
    alone = [Ensemble([folder], labels, True)(window)[0][0, 0].item() for folder in folders]
    together = Ensemble(folders, labels, False)(window)[0][0].tolist()
    assert together == pytest.approx([np.mean(alone), np.log(0.5), np.log(0.5)], abs=1e-4)
    with pytest.raises(BbcryError, match="has the labels"):
        Ensemble(folders, ["no_cry", "cry"], True)


def test_platt_scaling_recovers_known_odds():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 3, 20_000)
    assert platt_scaling(log_odds, rng.logistic(size=20_000) < 0.5 * log_odds - 1) == pytest.approx((0.5, -1), abs=0.05)


def test_recipes_are_checked_and_the_studys_default_to_the_papers():
    working = read_recipe(None, ["teacher.layers=4"])
    assert (working.teacher.layers, working.teacher.head_learning_rate, working.stages[0].epochs) == (4, 1e-3, 20)
    recipe = read_recipe(None, as_in_paper=True)
    stage = recipe.stages[0]
    assert (recipe.test, stage.epochs, stage.batch_size, recipe.teacher.learning_rate, stage.learning_rate) == (
        0.3,
        50,
        32,
        2e-5,
        2e-4,
    )
    assert (stage.method, stage.hard_label_weight, stage.optimizer) == ("adaptive", 0, "adam")
    assert all(read_recipe(path).stages for path in (ROOT / "scripts/recipes").glob("*.toml"))
    for change in (
        "teacher.epoch=1",
        "stages.epochs=0",
        "augmentation.rooms=1",
        "model.layers=1",
        "augmentation.codecs=['mp9']",
    ):
        with pytest.raises(BbcryError, match=change.partition(".")[0]):
            read_recipe(None, [change])


def test_every_unusable_file_is_named_before_training(tone_corpus, tmp_path):
    (tmp_path / "text.wav").write_text("no")
    good = next(tone_corpus.rglob("*.wav"))
    (tmp_path / "clips.csv").write_text(f"path,label\n{good},a\ngone.wav,a\ntext.wav,b\n")
    stderr = bbcry("train", tmp_path / "clips.csv", "--out", tmp_path / "run", status=1).stderr
    assert "gone.wav" in stderr
    assert "text.wav" in stderr
    assert not (tmp_path / "run").exists()
