"""The Night tab: bouts by the clock, each with its sound."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from helpers import RATE, ffmpeg, hiss, needs_program, room_with_cries, write_audio
from playwright.sync_api import expect

from bbcry_hf.audio.start_time import stated_start

pytestmark = needs_program("ffmpeg")


def upload(page, path):
    page.get_by_role("tab", name="Night").click()
    page.locator("#night-upload input").set_input_files(path)


def test_a_night_gives_playable_bouts_clock_times_and_downloads(phone, port, tmp_path):
    page = phone(port, color_scheme="dark")
    upload(page, write_audio(tmp_path / "night.flac", np.r_[room_with_cries(90, (70, 12)), np.zeros(30 * RATE, "f4")]))
    expect(page.locator("#night .bouts li")).to_contain_text("1 min 10 s in")
    expect(page.locator("#night")).to_contain_text("30 s not heard")
    page.locator("#night-start").fill("2027-01-01T21:30")
    expect(page.locator("#night .bouts li")).to_contain_text("Fri 21:31:10")
    page.locator("[data-bout]").click()
    expect(page.locator("[data-bout]")).to_have_text("Stop")
    assert page.locator("#night h2").evaluate("title => parseInt(getComputedStyle(title).color.slice(4))") > 200

    page.get_by_role("radio", name="bbcry-v4").check()
    expect(page.locator("#night")).to_contain_text("heard by bbcry-v4")
    expect(page.locator("#night .bouts li")).to_contain_text("Fri 21:31:1")
    page.context.set_offline(True)  # the files are the browser's own, so they can't expire
    with page.expect_download() as download:
        page.locator("#downloads a[download='episodes.csv']").click()
    assert "2027-01-01T21:31" in download.value.path().read_text()


def test_the_start_comes_from_the_file_and_a_dead_microphone_is_not_heard(phone, port, tmp_path):
    page = phone(port)
    upload(page, write_audio(tmp_path / "REC_20270101_213000.wav", np.zeros(60 * RATE, "f4")))
    expect(page.locator("#night h2")).to_have_text("Couldn't hear anything.")
    expect(page.locator("#night-start")).to_have_value("2027-01-01T21:30")


def test_a_scan_shows_progress_and_clearing_cancels_it(phone, port, cry_file, tmp_path):
    page, long = phone(port), write_audio(tmp_path / "long.wav", hiss(1800))
    page.get_by_role("radio", name="bbcry-v4").check()
    for _ in range(3):  # as many as the server runs at once, each of which would take half a minute
        upload(page, long)
        expect(page.locator("#night-progress")).to_contain_text("Listening to")
        page.wait_for_function(
            "(bar => bar.value > 0 && bar.value < 0.5)(document.querySelector('#night-progress progress'))"
        )
        page.locator("#night-clear").click()
        expect(page.locator("#night-progress")).to_be_hidden()
    upload(page, cry_file)
    expect(page.locator("#night h2")).to_contain_text("1 bout", timeout=15_000)


@pytest.mark.parametrize(
    ("name", "options", "start"),
    [
        ("2027-01-01 21.30.05.wav", "", "2027-01-01T21:30:05"),
        ("a.m4a", "-metadata creation_time=2027-01-01T19:30:05Z", "2027-01-01T21:30:05"),
        (
            "b.wav",
            "-write_bext 1 -metadata origination_date=2027-01-01 -metadata origination_time=21:30:05",
            "2027-01-01T21:30:05",
        ),
        ("unset.m4a", "-metadata creation_time=1970-01-01T00:00:09Z", None),
        ("20279999_213000.wav", "", None),
    ],
)
def test_a_files_own_start_time(name, options, start, cry_file, tmp_path):
    ffmpeg("-i", cry_file, *options.split(), tmp_path / name)
    assert stated_start(tmp_path / name, name, timezone(timedelta(hours=2))) == (
        start and datetime.fromisoformat(f"{start}+02:00")
    )
