"""Nights add up, and a recorder's segments are one night."""

import csv
import os
import re
import shutil
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from helpers import RATE, bbcry, hiss, json_lines, room_with_cries, write_audio
from monitors import watched

from bbcry_hf.audio.start_time import stated_start
from bbcry_hf.monitor.log import read_log
from bbcry_hf.scanning.takes import into_takes

IN_PARIS = {"env": os.environ | {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}}


def bouts(folder):
    return list(csv.DictReader((folder / "episodes.csv").read_text("utf-8-sig").splitlines()))


def test_nights_add_up_even_under_one_name_and_a_rescan_adds_nothing(tmp_path):
    night, out = tmp_path / "night.wav", tmp_path / "diary"
    for day in (1, 2):
        write_audio(night, room_with_cries(30, (5 * day, 8)))
        bbcry("scan", night, "--out", out, "--start", f"2027-01-0{day} 21:30-0500", **IN_PARIS)
    bbcry("scan", night.rename(write_audio(tmp_path / "moved/night.wav", hiss(1))), "--out", out, **IN_PARIS)
    assert [(row["start_time"][:16], row["start_time"][-6:]) for row in bouts(out)] == [
        ("2027-01-01T21:30", "-05:00"),
        ("2027-01-02T21:30", "-05:00"),
    ]
    assert sorted(round(float(path.read_text().split()[0]) / 5) for path in out.glob("*.labels.txt")) == [1, 2]
    page = (out / "diary.html").read_text()
    assert page.index("Night of Saturday 02 January") < page.index("Trend") < page.index("Night of Friday 01 January")


@pytest.mark.parametrize(
    ("pattern", "first_cry"),
    [
        ("2027-01-01/21/cot/00.{:02}.mp4", "22:00:1"),  # Frigate's, in UTC
        ("DCIM/RecM01_20270101_2200{:02}_1A2B3C4.wav", "22:00:1"),
        ("record/2027Y01M01D22H/00M{:02}S.wav", "22:00:1"),
    ],
)
def test_segments_are_one_night_with_one_bout_and_their_gaps(pattern, first_cry, tmp_path):
    audio = room_with_cries(60, (14, 20)).reshape(6, -1)
    paths = [write_audio(tmp_path / "in" / pattern.format(10 * number), part) for number, part in enumerate(audio)]
    paths[4].write_bytes(b"damaged")
    for _ in "ab":
        lines = json_lines(bbcry("scan", "in", "--json", "--out", "out", status=1, cwd=tmp_path, **IN_PARIS).stdout)
        bout, damaged, whole = lines
        assert (bout["path"], damaged["path"]) == tuple(str(paths[n].relative_to(tmp_path)) for n in (1, 4))
        assert ((bout["start_s"], bout["end_s"]), whole["unheard"]) == (pytest.approx((4, 24), abs=1), [[40, 50]])
        assert [row["start_time"][11:18] for row in bouts(tmp_path / "out")] == [first_cry]
    assert "<b>10 s</b>not heard" in (tmp_path / "out/diary.html").read_text()
    for path in paths[:5]:  # the recorder has made room
        path.unlink()
    write_audio(tmp_path / "in" / pattern.format(40), hiss(10))
    bbcry("scan", "in", "--out", "out", cwd=tmp_path, **IN_PARIS)
    assert len(bouts(tmp_path / "out")) == 1


def test_cameras_and_nights_are_kept_apart():
    names = [
        f"/card/cam{camera}_202701{day}_2200{second}.flac"
        for camera in "12"
        for day in ("01", "02")
        for second in ("00", "10")
    ]
    assert [len(take.segments) for take in into_takes([*names, "/card/2027-01-01/notes.flac"])] == [2, 2, 2, 2, 1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("clips/cry-20270101-220003+0530.flac", "2027-01-01T22:00:03+05:30"),
        ("2027-01-01 22.00/take.flac", None),
        ("data/20270101/2213-baby.flac", "2027-01-01T22:13:00"),
        ("1-187207-A.flac", None),
    ],
)
def test_a_start_is_read_from_a_name_but_not_from_a_folder_alone(name, expected):
    start = stated_start(Path(name), name)
    assert (start and start.isoformat()[: len(expected)]) == expected


def test_a_log_is_split_at_noon_and_survives_a_clock_that_is_set(edge, tmp_path):
    noon = datetime(2027, 1, 2, 12).timestamp()
    events = watched(edge, hiss(10), began=20, heartbeat_s=5)
    events += watched(edge, room_with_cries(60, (5, 8), (45, 8)), began=noon - 30, heartbeat_s=5)
    (tmp_path / "log").write_text("".join(f"{event.as_json()}\n" for event in events))
    nights = read_log(tmp_path / "log")
    assert [(len(night.episodes), round(night.duration_s, -1), night.unheard) for night in nights[1:]] == [
        (1, 30, [])
    ] * 2
    for _ in "ab":
        bbcry("diary", tmp_path / "log", "--out", tmp_path)
    page = (tmp_path / "diary.html").read_text()
    assert (len(bouts(tmp_path)), len(page) < 20_000, "Before the clock was set" in page) == (2, True, True)


def test_a_bout_leads_to_its_clip_and_to_how_to_mark_it_wherever_they_were_copied(tmp_path):
    with write_audio(tmp_path / "pi/in.wav", np.r_[room_with_cries(20, (5, 8)), hiss(1)[: RATE // 2]]).open(
        "rb"
    ) as stdin:
        bbcry("listen", "-", "--log", "log", "--clips", "the #1 clips", stdin=stdin, cwd=tmp_path / "pi")
    shutil.move(tmp_path / "pi", tmp_path / "laptop")
    bbcry("diary", "laptop/log", cwd=tmp_path)
    page = (tmp_path / "diary/diary.html").read_text()
    assert (tmp_path / "diary" / unquote(re.search('href="(.*?)"', page)[1])).is_file()
    assert "bbcry teach --not-crying &#39;" in page


def test_two_rooms_of_one_name_stay_two_and_a_rotated_log_stays_one(edge, tmp_path):
    noon = datetime(2027, 1, 2, 12).timestamp()
    for log, cry_s in (("cot.log", 20), ("pram.log", 30), ("cot.log.1", 20)):
        events = watched(edge, room_with_cries(50, (cry_s, 8)), began=noon - 10, heartbeat_s=5)
        (tmp_path / log).write_text("".join(f"{event.as_json()}\n" for event in events))
        bbcry("diary", tmp_path / log, "--out", tmp_path)
    assert len(bouts(tmp_path)) == 2
