"""No command loses or exposes a file of the user's."""

import runpy
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from helpers import ROOT, bbcry, hiss, json_lines, room_with_cries, write_audio

import bbcry_hf
from bbcry_hf.files import copy_file, write_text


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_scanning_again_keeps_edits_and_rights_and_renews_the_rest(tmp_path):
    night, out = write_audio(tmp_path / "night.wav", room_with_cries(70, (5, 6), (20, 6), (55, 6))), tmp_path / "out"
    bbcry("scan", night, "--out", out, "--max-pause", 40)
    (out / "night.wav.labels.txt").write_text("1\t2\tmy own label\n")
    (out / "episodes.csv").chmod(0o600)
    for bouts, pause_s in ((2, 15), (3, 5)):
        assert "has been edited" in bbcry("scan", night, "--out", out, "--max-pause", pause_s).stderr
        assert len((out / "night.wav.labels (2).txt").read_text().splitlines()) == bouts
        assert len((out / "episodes.csv").read_text().splitlines()) == 1 + bouts
    assert ((out / "night.wav.labels.txt").read_text(), mode(out / "episodes.csv")) == ("1\t2\tmy own label\n", 0o600)


def test_a_bad_name_or_note_costs_no_other_file(cry_file, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("é" * 125, "a", "b\udcff\n"):
        shutil.copy(cry_file, tmp_path / "in" / f"{name}.wav")
    arguments = ["scan", tmp_path / "in", "--json", "--out", tmp_path / "out"]
    first = bbcry(*arguments).stdout
    assert (len(json_lines(first)), len(list(tmp_path.glob("out/*.TextGrid")))) == (3, 3)
    for note, damage in zip(tmp_path.glob("out/.finished/*"), (b"", b"\0\0\xff", b"[]"), strict=True):
        note.write_bytes(damage)
    assert bbcry(*arguments).stdout == first


def test_no_output_takes_the_place_of_an_input_or_a_strangers_file(cry_file, tmp_path):
    room = write_audio(tmp_path / "room.wav", hiss(120))
    (tmp_path / "config.json").write_text("{}")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "not a calibration" in bbcry("calibrate", room, "--false-alarms", 240, "--out", room, status=1).stderr
    assert "not an event log" in bbcry("listen", "-", "--log", room, status=1, stdin=subprocess.DEVNULL).stderr
    assert (
        "its own config.json" in bbcry("export", "bbcry-edge", "--clips", cry_file, "--out", tmp_path, status=1).stderr
    )
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_calibrating_again_keeps_an_adjusted_calibration(tmp_path):
    arguments = ["calibrate", write_audio(tmp_path / "room.wav", hiss(120)), "--false-alarms", 240]
    bbcry(*arguments, cwd=tmp_path)
    saved = tmp_path / "bbcry-calibration.json"
    first = saved.read_text()
    saved.write_text(adjusted := first.replace('"threshold": 0.', '"threshold": 0.9'))
    bbcry(*arguments, cwd=tmp_path)
    assert (saved.read_text(), Path(f"{saved}.1").read_text()) == (first, adjusted)


def test_a_private_file_stays_private_and_a_read_only_one_stays(tmp_path):
    (tmp_path / "private").touch(0o600)
    copy_file(tmp_path / "private", tmp_path / "copy")
    assert mode(tmp_path / "copy") == 0o600
    (tmp_path / "locked").touch(0o444)
    with pytest.raises(bbcry_hf.BbcryError, match="read-only"):
        write_text(tmp_path / "locked", "new")


def test_shipping_a_shipped_model_again_loses_nothing(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "modeling", tmp_path / "modeling")
    folder = shutil.copytree(bbcry_hf.checkpoint_path(), tmp_path / "bbcry_hf/checkpoints/bbcry-edge")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    ship = runpy.run_path(ROOT / "scripts/ship.py")["ship"]
    monkeypatch.setitem(ship.__globals__, "SHIPPED", folder.parent)
    ship(str(folder), "bbcry-edge")
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before
