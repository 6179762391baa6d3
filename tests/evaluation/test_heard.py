"""Evaluation knows the audio that a model heard by its sound."""

import json
import shutil

import numpy as np
import pytest
from helpers import DATA, RATE, bbcry, ffmpeg, hiss, json_lines, needs_data, needs_program, write_audio

import bbcry_hf
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.augment import through_codec
from bbcry_hf.corpora import Clip, Split, read_corpus
from bbcry_hf.evaluation.fingerprints import Fingerprints
from bbcry_hf.evaluation.heard import without_repeats
from bbcry_hf.evaluation.unseen import unseen_clips
from bbcry_hf.runtime.checkpoint import Checkpoint


def test_a_copy_is_known_however_it_was_changed_and_a_lookalike_is_not():
    cry, rng = synthetic_cry(6, 1), np.random.default_rng(0)
    known = Fingerprints.of([hiss(3), cry, synthetic_cry(6, 2)])
    copies = [cry * 0.01, cry[12_345:][: 2 * RATE], np.r_[hiss(70, 9), cry], through_codec(cry, "mp3", rng)]
    assert [known.hold(audio) for audio in copies] == [True] * 4
    others = [hiss(3, 1), np.zeros(RATE, "f4"), hiss(0.001), *(synthetic_cry(6, seed) for seed in range(3, 20))]
    assert not any(known.hold(audio) for audio in others)


def test_a_split_loses_the_groups_that_repeat_earlier_audio(tmp_path):
    sounds = {
        "a": hiss(3, 0),
        "b": hiss(3, 1),
        "c1": hiss(3, 0)[999:] / 2,
        "c2": hiss(3, 2),
        "d": hiss(3, 1),
        "e": hiss(3, 3),
    }
    clips = [Clip(str(write_audio(tmp_path / f"{name}.wav", audio)), "cry", name[0]) for name, audio in sounds.items()]
    assert without_repeats(clips, Split([0], [1], [2, 3, 4, 5]))[0] == Split([0], [1], [5])


@needs_data
@needs_program("ffmpeg")
def test_renamed_and_recoded_training_audio_is_left_out_and_counted(tmp_path):
    lines = ["path,label,infant"]
    for number, file in enumerate(sorted(DATA.glob("corvin/*_[BD]01.flac"))):
        ffmpeg("-ss", 0.3, "-i", file, "-ar", 44_100, tmp_path / f"{number}.mp3")
        lines.append(f"{number}.mp3,{'pain' if '_D' in file.name else 'discomfort'},baby {file.name[2::-1]}")
    (tmp_path / "m.csv").write_text("\n".join(lines))
    (results,) = json_lines(bbcry("evaluate", tmp_path / "m.csv", "--json").stdout)
    assert (results["groups"], results["clips"] + sum(results["left_out"].values())) == (3, len(lines) - 1)
    assert "26 clips were left out" in bbcry("evaluate", tmp_path / "m.csv").stdout


def test_a_shared_name_leaves_nothing_out_and_is_mentioned(trained, tmp_path):
    write_audio(tmp_path / "hunger/infant0/a.wav", hiss(2, 99))
    heard = json.loads((trained.parent / "splits.json").read_text())["train"][0]
    clips = [Clip(str(tmp_path / "hunger/infant0/a.wav"), "hunger", heard["group"])]
    unseen = unseen_clips(Checkpoint.open(trained), clips)
    assert (unseen.clips, "share a name" in unseen.cautions[0]) == (clips, True)


@pytest.mark.parametrize("published", [False, True])
def test_without_a_record_of_sounds_no_reason_is_supported(published, trained, tone_corpus, tmp_path):
    model = tmp_path / "model"
    if published:
        bbcry("publish", trained, "me/mine", "--dry-run", "--out", model)
    else:
        shutil.copytree(trained, model, ignore=shutil.ignore_patterns("heard.npz"))
    (results,) = json_lines(bbcry("evaluate", tone_corpus, "--model", model, "--json").stdout)
    assert (results["reasons"]["proven"], "figures flatter" in results["cautions"][0]) == (False, True)
    assert (results["clips"] == 32) == published


@needs_data
def test_a_published_copy_of_a_shipped_model_still_knows_its_audio(tmp_path):
    folder = shutil.copytree(bbcry_hf.checkpoint_path(), tmp_path / "copy", ignore=shutil.ignore_patterns("heard.npz"))
    assert (
        len({clip.group for clip in unseen_clips(Checkpoint.open(folder), read_corpus(DATA / "corvin").clips).clips})
        == 3
    )
