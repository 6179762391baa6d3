import json
import shutil

import numpy as np
import pytest
from helpers import RATE, bbcry, hiss, json_lines, needs_program, tone, write_audio
from scipy.special import logit
from sklearn import metrics as sklearn_metrics

import bbcry_hf
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.augment import CODECS, Augmentation, Augmenter, effects, through_codec
from bbcry_hf.corpora import Clip, Corpus
from bbcry_hf.evaluation.conditions import Conditions
from bbcry_hf.evaluation.detection import calibration_error, found_at_fixed_false_positives
from bbcry_hf.evaluation.intervals import auc, share
from bbcry_hf.evaluation.reasons import reason_figures
from bbcry_hf.evaluation.robustness import same_answer
from bbcry_hf.training.validation import Classification

NOTHING = dict.fromkeys(
    ("room", "noise", "talk", "noise_machine", "hum", "cheap_microphone", "gain", "onset", "eq_db"), 0.0
)


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth, guesses, scores = rng.integers(3, size=200), rng.integers(3, size=200), rng.integers(9, size=200)
    assert Classification().compute(predictions=guesses, references=truth) == pytest.approx(
        {
            "accuracy": sklearn_metrics.accuracy_score(truth, guesses),
            "macro_f1": sklearn_metrics.f1_score(truth, guesses, average="macro"),
        }
    )
    assert auc(truth == 1, scores) == pytest.approx(sklearn_metrics.roc_auc_score(truth == 1, scores))


def test_detection_figures_by_hand():
    scores = np.r_[np.arange(200.0), 196.5, 197.0, 197.5, 500.0]  # 1% of 200 lets 198 and 199 through
    assert found_at_fixed_false_positives(np.arange(204) >= 200, scores) == 0.5
    assert calibration_error(np.array([1, 1, 0, 0]), np.array([0.95, 0.95, 0.95, 0.15])) == pytest.approx(
        (0.85 + 0.15) / 4
    )


def test_a_cry_keeps_its_answer_only_with_its_verdict_and_nearly_its_probability():
    before, after = (-logit(np.array([values])).T for values in ([0.9, 0.9, 0.52, 0.1], [0.85, 0.7, 0.48, 0.15]))
    assert same_answer(before, after, 0.5).tolist() == [True, False, False, True]


def test_intervals_are_over_groups_not_clips():
    hits = np.repeat([1, 1, 0, 0], 100)
    assert share(np.repeat(list("abcd"), 100), hits).low == 0
    assert share(np.arange(400), hits).low > 0.44


@pytest.mark.parametrize(
    ("infants", "takes", "hum_tells", "model_knows", "leaky", "doubt"),
    [
        (6, 2, False, True, False, None),
        (6, 2, False, False, False, "chance"),
        (6, 2, True, True, False, "background"),
        (6, 2, False, True, True, "leaks"),
        (2, 2, False, True, False, "fewer than 3"),
        (6, 1, False, True, False, "its own group"),
    ],
)
def test_reasons_are_proven_only_on_real_evidence(infants, takes, hum_tells, model_knows, leaky, doubt, tmp_path):
    clips = []
    for seed, (label, infant, _) in enumerate(np.ndindex(2, infants, takes)):
        audio = tone(200 + 2000 * label * hum_tells, 1, seed)
        clips.append(Clip(str(write_audio(tmp_path / f"{seed}.wav", audio)), "ab"[label], f"{label}-{infant}"))
    probabilities = np.eye(2)[[clip.label == "b" and model_knows for clip in clips] * np.array(1)]
    figures = reason_figures(Corpus("made", clips), clips, ["a", "b"], probabilities, leaky)
    assert figures.proven == (doubt is None)
    assert doubt is None or doubt in " ".join(figures.doubts)


def test_noise_is_mixed_at_the_stated_ratio():
    sound = tone(440, 1, 0)
    assert effects.rms(sound) / effects.rms(effects.mix(sound, hiss(1, 1), 20) - sound) == pytest.approx(10, rel=1e-3)


@needs_program("sox")
@pytest.mark.parametrize("codec", CODECS)
def test_codecs_keep_the_sound_and_change_the_samples(codec, edge):
    cry = synthetic_cry()
    coded = through_codec(cry, codec, np.random.default_rng(0))
    assert len(coded) == len(cry)
    assert effects.rms(coded - cry) > 0.01 * effects.rms(cry)
    assert edge.classify(coded, RATE).crying


@pytest.mark.parametrize("treatment", NOTHING)
def test_each_treatment_changes_the_window(treatment):
    def window(**settings):
        augmenter = Augmenter(Augmentation(**NOTHING | settings, speed=(1, 1)), talk=[hiss(2, 5)])
        return augmenter(tone(440, 1, 0), np.random.default_rng(0), speed=1.25)

    plain, treated = window(), window(**{treatment: 1.0})
    assert np.abs(np.fft.rfft(plain)).argmax() == 550
    assert (treated.shape, treated.dtype) == ((RATE,), np.float32)
    assert effects.rms(treated - plain) > 0.002


def test_test_conditions_use_only_check_rooms_and_noises(tmp_path):
    def clip(name, seconds, **fields):
        return Clip(str(write_audio(tmp_path / f"{name}.wav", hiss(seconds))), "no_cry", name, "ambience", **fields)

    conditions = Conditions(
        Corpus("made", [], rooms=[clip("a", 1), clip("b", 2, check=True)]), [clip("c", 3), clip("d", 4, check=True)]
    )
    assert [len(sound) // RATE for sound in conditions.rooms + conditions.noises] == [2, 4]


@needs_program("sox")
def test_one_command_measures_conditions_and_nights(tmp_path):
    for number in range(3):
        write_audio(tmp_path / f"corpus/cry/{number}.wav", synthetic_cry(4, number))
        write_audio(tmp_path / f"corpus/no_cry/{number}.wav", hiss(4, number))
    done = bbcry(
        "evaluate", tmp_path / "corpus", "--conditions", "--plot", tmp_path / "snr.png", "--nights", 0.1, "--json"
    )
    (results,) = json_lines(done.stdout)
    assert {"clean", "room", *CODECS} <= set(results["robustness"]["conditions"])
    assert results["robustness"]["conditions"]["g711"]["same_answer"]["value"] == 1
    assert results["robustness"]["snr_db"]["-10"]["same_answer"]["value"] < 1
    assert results["robustness"]["snr_db"]["20"]["found"]["value"] == 1
    assert (results["nights"]["mixed"]["bouts_found"]["value"], results["nights"]["ambience"]["false_episodes"]) == (
        1,
        0,
    )
    assert (tmp_path / "snr.png").read_bytes().startswith(b"\x89PNG")


def test_one_command_puts_models_side_by_side(tmp_path):
    for number in range(3):
        for label in ("pain", "discomfort"):
            write_audio(tmp_path / f"{label}/baby{number}/a.wav", synthetic_cry(4, number + 3 * (label == "pain")))
        write_audio(tmp_path / f"no_cry/room{number}/a.wav", hiss(4, number))
    deaf = tmp_path / ".deaf"
    shutil.copytree(bbcry_hf.checkpoint_path(), deaf)
    config = json.loads((deaf / "config.json").read_text())
    (deaf / "config.json").write_text(json.dumps(config | {"cry_threshold": 0.9999999}))
    arguments = ["evaluate", tmp_path, "--beside", deaf, "--nights", 0.1]
    (results,) = json_lines(bbcry(*arguments, "--json").stdout)
    for row in ("nights: bouts found", "repeated for 10 s in a room: alarms for cries"):
        assert [rows[row]["value"] for rows in results["models"].values()] == [1, 0]
    assert "pain cries given another reason, across a room" in bbcry(*arguments).stdout
    assert "one model at a time" in bbcry(*arguments, "--conditions", status=1).stderr
