"""The Clip tab always shows the answer for the current audio and the current model."""

import os
import shutil
import time

import numpy as np
from helpers import (
    BBCRY,
    DATA,
    RATE,
    bbcry,
    ffmpeg,
    free_port,
    hiss,
    needs_data,
    needs_program,
    running,
    wait_for,
    write_audio,
)
from playwright.sync_api import expect
from scipy.special import expit, logit

from bbcry_hf import load_audio
from bbcry_hf.app.answers import summary
from bbcry_hf.runtime.verdict import Verdict

pytestmark = needs_program("ffmpeg")
CRYING = "A baby is crying."


def upload(page, path):
    if page.locator("#clip-clear").is_visible():
        page.get_by_role("button", name="Try another").click()
    page.locator("#upload input").set_input_files(path)


def choose(page, model):
    page.get_by_role("radio", name=model).check()


def record(page, seconds):
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#recording h2")).to_have_text("Recording…")
    time.sleep(seconds)
    page.evaluate("document.querySelector('#record-stop').click()")


def test_uploads_get_the_command_lines_scores(phone, port, edge, cry_file, tmp_path):
    page = phone(port)
    for codec, channels in (("pcm_u8", 1), ("pcm_s16le", 2), ("pcm_s24le", 1), ("pcm_s32le", 2)):
        path = tmp_path / f"{codec}.wav"
        ffmpeg("-i", cry_file, "-c:a", codec, "-ac", channels, "-ar", 44100, path)
        upload(page, path)
        expect(page.locator("#answer")).to_contain_text(f"{path.name}, heard by bbcry-edge")
        shown = float(page.locator("#answer .card").get_attribute("data-cry-probability"))
        assert shown == edge.classify(path).cry_probability
    expect(page.locator("#answer h2")).to_have_text(CRYING)
    expect(page.locator("#answer h2")).to_be_in_viewport()
    expect(page.locator("#answer[aria-live]")).to_contain_text("not a medical device")
    assert page.locator("#answer .plot i").count()


def test_a_slow_answer_never_replaces_a_newer_one(phone, port, cry_file, tmp_path):
    page, rain = phone(port), write_audio(tmp_path / "rain.wav", hiss(240))
    choose(page, "bbcry-v4")
    upload(page, rain)
    expect(page.locator("#clip-progress")).to_contain_text("rain.wav")
    upload(page, cry_file)
    expect(page.locator("#answer h2")).to_have_text(CRYING)
    time.sleep(4)
    expect(page.locator("#answer h2")).to_have_text(CRYING, timeout=1)

    choose(page, "bbcry-edge")
    upload(page, rain)
    expect(page.locator("#answer")).to_contain_text("rain.wav, heard by bbcry-edge")
    choose(page, "bbcry-v4")
    expect(page.locator("#answer")).to_be_empty()
    choose(page, "bbcry-edge")
    time.sleep(5)
    expect(page.locator("#answer")).to_contain_text("rain.wav, heard by bbcry-edge")


@needs_data
def test_a_recording_gets_the_files_answer(phone, port, edge, tmp_path):
    ffmpeg("-i", DATA / "corvin/GAP_D01.flac", "-ar", 48_000, tmp_path / "cry.wav")
    page, cry = phone(port, tmp_path / "cry.wav"), load_audio(tmp_path / "cry.wav")
    # A recording starts at any moment of the file, and this cry's score depends on where the windows fall.
    scores = [edge.classify(np.roll(cry, -shift), RATE).cry_probability for shift in range(0, RATE // 2, 100)]
    for _ in range(3):
        record(page, len(cry) / RATE)
        shown = float(page.locator("#answer .card").get_attribute("data-cry-probability"))
        assert min(scores) - 0.1 < shown < max(scores) + 0.1
        page.get_by_role("button", name="Try another").click()


def test_a_muted_or_short_recording_is_no_all_clear(phone, port, tmp_path):
    page = phone(port, write_audio(tmp_path / "muted.wav", np.zeros(RATE, "f4")))
    record(page, 2)
    expect(page.locator("#answer h2")).to_have_text("Couldn't hear anything.")
    page = phone(port, write_audio(tmp_path / "room.wav", hiss(5)))
    record(page, 0.3)
    expect(page.locator("#answer h2")).to_have_text("That is too short to tell.")


def test_there_is_one_clip_with_its_own_player_and_a_lost_network_loses_nothing(phone, port, tmp_path):
    page = phone(port)
    page.context.set_offline(True)
    record(page, 4)
    expect(page.locator("#answer h2")).to_contain_text("can't be reached")
    page.context.set_offline(False)
    page.locator("#clip-retry").click()
    expect(page.locator("#answer h2")).to_have_text(CRYING)

    ffmpeg("-i", write_audio(tmp_path / "a.wav", hiss(9)), "-f", "caf", tmp_path / ".hidden.caf")
    upload(page, tmp_path / ".hidden.caf")
    expect(page.locator("#answer h2")).to_have_text("No baby crying heard.")
    page.wait_for_function("Math.round(document.querySelector('#player').duration) === 9")
    assert page.locator("audio:visible").count() == 1
    page.locator("#answer .plot").click()
    page.wait_for_function("parseFloat(document.querySelector('.playhead').style.left) > 52")


def test_refusals_have_messages_and_names_stay_text(phone, port, tmp_path):
    page = phone(port, allowed=False)
    assert "microphone" not in page.locator("#panel-clip").inner_text()
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#answer h2")).to_contain_text("microphone is not allowed")
    (tmp_path / "<img src=x>.wav").write_text("words")
    upload(page, tmp_path / "<img src=x>.wav")
    expect(page.locator("#answer")).to_contain_text("<img src=x>.wav: it is not audio")


def test_ten_minutes_are_answered_and_more_are_sent_to_night(phone, port, tmp_path):
    page = phone(port)
    ffmpeg("-i", write_audio(tmp_path / "ten.wav", hiss(600)), tmp_path / "ten.mp3")
    upload(page, tmp_path / "ten.mp3")
    expect(page.locator("#answer h2")).to_have_text("No baby crying heard.")
    upload(page, write_audio(tmp_path / "more.wav", hiss(605)))
    expect(page.locator("#answer")).to_contain_text("Use Night")


def test_the_server_keeps_nothing_so_nothing_expires(phone, cry_file, tmp_path):
    (tmp_path / "temporary").mkdir()
    port, environment = free_port(), os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    with running([*BBCRY, "demo", "--port", port], port, env=environment):
        page = phone(port)
        upload(page, cry_file)
        expect(page.locator("#player")).to_be_visible()
        wait_for(lambda: not [path for path in (tmp_path / "temporary").glob("bbcry-*/**/*") if path.is_file()])
    with running([*BBCRY, "demo", "--port", port], port):
        choose(page, "bbcry-v4")
        expect(page.locator("#answer")).to_contain_text("cry.wav, heard by bbcry-v4")


def test_examples_answer_in_one_tap_and_say_what_they_are(phone, port, cry_file, tmp_path):
    page = phone(port)
    expect(page.locator(".credits")).to_contain_text("synthetic")
    page.get_by_role("button", name="A synthetic cry").click()
    expect(page.locator("#answer h2")).to_have_text(CRYING)

    shutil.copy(cry_file, tmp_path / "bath.wav")
    assert "credits.txt" in bbcry("demo", "--examples", tmp_path, status=1).stderr
    (tmp_path / "credits.txt").write_text("By <Zoé>, CC0")
    with running([*BBCRY, "demo", "--port", (port := free_port()), "--examples", tmp_path], port):
        page = phone(port)
        expect(page.locator(".credits")).to_have_text("By <Zoé>, CC0")
        page.get_by_role("button", name="bath.wav").click()
        expect(page.locator("#answer h2")).to_have_text(CRYING)


def test_a_borderline_cry_reads_as_borderline(edge):
    def headline(offset):
        probability = float(expit(logit(edge.threshold) + offset))
        verdict = Verdict(None, 5, offset >= 0, probability, None, {}, True, [])
        return summary(verdict, edge.decision.is_borderline(probability))[1]

    assert list(map(headline, (-2, -0.5, 0.5, 2))) == [
        "No baby crying heard.",
        "Probably not crying.",
        "A baby may be crying.",
        CRYING,
    ]


def test_about_gives_the_evidences_mistakes(phone, port, edge):
    page, evidence = phone(port), edge.checkpoint.evidence
    page.get_by_role("tab", name="About").click()
    wrong, about = evidence.folds.answers["pain"]["discomfort"], page.locator("#panel-about")
    expect(about).to_contain_text(
        f"Of {wrong.clips} pain cries, {round(wrong.value * wrong.clips)} were called everyday"
    )
    expect(about).to_contain_text(f"{100 * evidence.detection.false_positives.value:.1f} of 100 other sounds")
    expect(about).to_contain_text("only 3 infants or recordings: too few")
