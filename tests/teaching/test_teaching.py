"""A home's marks. The false alarms here are faint synthetic cries, or real sounds where those are at hand."""

import json
import pickle

import numpy as np
import pytest
from helpers import (
    DATA,
    RATE,
    bbcry,
    hiss,
    json_lines,
    needs_data,
    python,
    room_with_cries,
    without_modules,
    write_audio,
)

import bbcry_hf
from bbcry_hf import BbcryError
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.monitor.last_episode import LastEpisode
from bbcry_hf.monitor.remote import Remote
from bbcry_hf.runtime.decision import log_odds
from bbcry_hf.runtime.home import Home, read_home
from bbcry_hf.runtime.known_cries import KnownCries
from bbcry_hf.runtime.lessons import safe_level
from bbcry_hf.runtime.scoring import Scores
from bbcry_hf.teaching import marking
from bbcry_hf.teaching.examining import Examined, examine
from bbcry_hf.teaching.room import calibrate_room


@pytest.fixture(scope="module")
def pest(edge):
    """Takes of one sound that only just raises an alarm."""

    def take(noise, seed):
        return synthetic_cry(12) + hiss(12, 0, noise) + hiss(12, seed + 1, noise / 20)

    def margin(noise):
        return log_odds(edge.classify(take(noise, 0), RATE).cry_probability) - log_odds(edge.threshold)

    noise = min(np.geomspace(0.01, 2, 30), key=lambda noise: abs(margin(noise) - 1.2))
    return [take(noise, seed) for seed in range(3)]


def test_a_taught_sound_is_silenced_in_every_interface_and_can_be_undone(pest, cry_file, tmp_path):
    first, second, later = (write_audio(tmp_path / f"{name}.wav", take) for name, take in zip("abc", pest, strict=True))
    home = tmp_path / "home.json"
    assert bbcry("scan", later, "--json").stdout
    source = without_modules("torch", "scipy", "sklearn") + "from bbcry_hf.cli import main; main()"
    assert "of known cries" in python(source, "teach", "--not-crying", first, "--out", home)
    bbcry("teach", "--not-crying", second, "--not-crying", first, "--out", home)
    assert ([mark.name for mark in read_home(home).marks], home.stat().st_size < 10_000) == (["a.wav", "b.wav"], True)

    assert not bbcry("scan", later, "--json", "--calibration", home).stdout
    verdicts = json_lines(bbcry("classify", later, cry_file, "--json", "--calibration", home).stdout)
    assert [verdict["crying"] for verdict in verdicts] == [False, True]
    with later.open("rb") as stdin:
        assert "is crying" not in bbcry("listen", "-", "--calibration", home, stdin=stdin).stdout
    assert not pickle.loads(pickle.dumps(bbcry_hf.load(calibration=home))).classify(later).crying

    assert "no mark" in bbcry("teach", "--undo", "z.wav", "--out", home, status=1).stderr
    bbcry("teach", "--undo", "last", "--undo", first, "--out", home)
    assert bbcry("scan", later, "--json", "--calibration", home).stdout == bbcry("scan", later, "--json").stdout


def test_the_homes_own_crying_is_protected(edge, pest):
    first, second, _ = (examine(edge, "take", [take]) for take in pest)
    for protected, crying in (([], False), ([second], True)):
        home = marking.teach(edge, Home(digest=""), [first], protected).home
        assert edge.at_home(home).classify(pest[2], RATE).crying == crying
    with pytest.raises(BbcryError, match="both as crying and"):
        marking.teach(edge, home, [first], [first])


def test_no_marks_can_silence_a_clear_cry_and_a_high_cost_is_refused(edge, pest, monkeypatch):
    cry, cries = synthetic_cry(12), KnownCries.of(edge.checkpoint)
    assert log_odds(edge.classify(cry, RATE).cry_probability) > safe_level(cries, edge.threshold)
    with pytest.raises(BbcryError, match="like real crying"):
        marking.teach(edge, Home(digest=""), [examine(edge, "cry", [cry])], [])
    forced = Home(digest="", marks=[marking.mark_of("cry", examine(edge, "cry", [cry]).sounds(edge), crying=False)])
    assert edge.at_home(forced).classify(cry, RATE).crying
    monkeypatch.setattr("bbcry_hf.runtime.lessons.UNUSUAL", -2)
    with pytest.raises(BbcryError, match="above the limit of 2%"):
        marking.teach(edge, Home(digest=""), [examine(edge, "pest", pest[:1])], [])


@needs_data
def test_a_real_babys_crying_marked_by_mistake_changes_nothing(tmp_path):
    marks = [f"--not-crying={path}" for path in sorted(DATA.glob("corvin/RAR_*"))[:5]]
    assert "silence the baby" in bbcry("teach", *marks, "--out", tmp_path / "home.json", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_the_button_teaches_from_the_last_episode_once(edge, pest, tmp_path):
    remote, notices, classifiers = Remote(), [], []
    remote.notify, remote.switch = notices.append, classifiers.append
    button = LastEpisode(edge, tmp_path / "home.json", remote)
    button.study(pest[0])
    button.was_not_crying()
    button.was_not_crying()
    assert [notice.split()[0] for notice in notices] == ["Learned", "Not"]
    assert not classifiers[0].classify(pest[1], RATE).crying
    assert [path.name for path in tmp_path.iterdir()] == ["home.json"]


def test_calibrate_takes_a_folder_learns_its_false_alarm_and_never_lowers_the_threshold(edge, pest, tmp_path):
    home = tmp_path / "home.json"
    write_audio(tmp_path / "room/a.wav", hiss(60))
    assert "too short to promise" in bbcry("calibrate", tmp_path / "room", "--out", home).stderr
    assert read_home(home).threshold == edge.threshold
    write_audio(tmp_path / "room/b.wav", np.r_[hiss(20), pest[0], hiss(20)])
    assert "learned the false alarms of 1" in bbcry("calibrate", tmp_path / "room", "--out", home).stdout
    assert (read_home(home).threshold, len(read_home(home).marks)) == (edge.threshold, 1)
    home.write_text(json.dumps(json.loads(home.read_text()) | {"digest": "x"}))
    assert "another model" in bbcry("scan", tmp_path / "room", "--calibration", home, status=1).stderr


def test_calibrate_drops_marks_that_cost_too_much_at_the_threshold_it_ends_with(edge, pest, monkeypatch):
    monkeypatch.setattr(marking, "cost", lambda _, __, home: 0.5 * bool(home.marks and home.threshold))
    night = examine(edge, "night", [np.r_[hiss(20), pest[0], hiss(20)]])
    home, notes = calibrate_room(edge, Home(digest=""), [night], 1, max_missed=1)
    assert (home.marks, home.threshold > edge.threshold, "not taught" in notes[0]) == ([], True, True)


def test_calibrate_listens_live_and_leaves_real_crying_alone(edge, tmp_path):
    with write_audio(tmp_path / "night.wav", room_with_cries(60, (20, 10))).open("rb") as stdin:
        done = bbcry("calibrate", "-", "--minutes", 1, cwd=tmp_path, stdin=stdin)
    assert "at 0:00:20 may be real crying" in done.stderr.replace("0:00:19", "0:00:20")
    home = read_home(tmp_path / "bbcry-calibration.json")
    assert (home.threshold, home.marks) == (edge.threshold, [])


def test_calibrate_raises_the_threshold_where_it_cant_teach_and_refuses_what_would_hide_cries(edge):
    logits, default = np.float32([[9, -0.7, -0.7]] * 57_600), log_odds(edge.threshold)
    for start in range(100, 50_000, 10_000):
        logits[start : start + 8, 0] = -default - 1.1
    night = Examined("night", Scores(logits, 8 * 3600, []), np.zeros(0, int), np.zeros((0, 0)), 8 * 3600, [])
    home = calibrate_room(edge, Home(digest=""), [night], 1, max_missed=1).home
    assert (log_odds(home.threshold) - default, home.false_alarms_per_night) == pytest.approx((1.25, 0))
    assert home.missed > home.missed_by_default
    with pytest.raises(BbcryError, match="would miss"):
        calibrate_room(edge, Home(digest=""), [night], 1, max_missed=0)
