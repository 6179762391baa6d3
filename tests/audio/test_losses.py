"""Sound that is in a file is heard at its true time, or the result says what was not heard."""

import struct

import numpy as np
import pytest
from helpers import RATE, bbcry, ffmpeg, hiss, json_lines, needs_program, room_with_cries, write_audio
from hypothesis import given
from hypothesis import strategies as st

from bbcry_hf import AudioError, load_audio
from bbcry_hf.monitor.settings import WatchSettings
from bbcry_hf.monitor.watch import Watch
from bbcry_hf.runtime.rules import EpisodeRules
from bbcry_hf.scanning.night import scan

pytestmark = needs_program("ffmpeg")

PICTURE = ("-f", "lavfi", "-i", "color=size=32x32:rate=5:duration=60")
# name: ffmpeg's options, what the size follows, how far after it, and its form
SIZES = {
    "wav": ("", b"data", 4, "<I"),
    "rf64.wav": ("-rf64 always", b"ds64", 16, "<Q"),
    "w64": ("", b"data", 16, "<Q"),
    "aiff": ("", b"SSND", 4, ">I"),
    "caf": ("", b"data", 4, ">Q"),
}


@pytest.fixture(scope="module")
def minute(tmp_path_factory):
    """Crying from 50 to 55 s."""
    return write_audio(tmp_path_factory.mktemp("minute") / "minute.wav", room_with_cries(60, (50, 5)))


def heard(classifier, path):
    night = scan(classifier, path)
    return [round(episode.start_s) for episode in night.episodes], [tuple(map(round, span)) for span in night.unheard]


@pytest.mark.parametrize("size", [0, 320_008])
@pytest.mark.parametrize("name", SIZES)
def test_sound_past_a_stale_header_is_read(name, size, minute, tmp_path):
    options, mark, offset, form = SIZES[name]
    path = tmp_path / f"a.{name}"
    ffmpeg("-i", minute, *options.split(), path)
    content = bytearray(path.read_bytes())
    struct.pack_into(form, content, content.index(mark) + offset, size)
    path.write_bytes(content)
    np.testing.assert_array_equal(load_audio(path), load_audio(minute))


def test_a_wav_past_4_gb_is_read_to_its_end(tmp_path):
    rate, channels, seconds = 384_000, 2, 700
    frame = channels * 8
    size = seconds * rate * frame
    with (tmp_path / "a.wav").open("wb") as file:
        layout = struct.pack("<IHHIIHH", 16, 3, channels, rate, rate * frame, frame, 64)
        wrapped = struct.pack("<I", size % 2**32)
        file.write(b"RIFF" + wrapped + b"WAVEfmt " + layout + b"data" + wrapped)
        file.truncate(44 + size)  # sparse, so it takes no room
    assert len(load_audio(tmp_path / "a.wav")) == seconds * RATE


@pytest.mark.parametrize(
    "trailer", [b"LIST" + struct.pack("<I", 5000) + b"x" * 5000, b"ID3" + b"x" * 5000, bytes(5000), b"junk"], ids=len
)
def test_tags_and_padding_after_the_samples_are_not_sound(trailer, minute, tmp_path):
    (tmp_path / "a.wav").write_bytes(minute.read_bytes() + trailer)
    np.testing.assert_array_equal(load_audio(tmp_path / "a.wav"), load_audio(minute))


@pytest.mark.parametrize("suffix", ["opus", "oga", "ts", "aac", "ac3", "mp3", "webm"])
def test_a_large_hole_costs_only_itself(suffix, edge, minute, tmp_path):
    path = tmp_path / f"a.{suffix}"
    ffmpeg("-i", minute, "-ar", 48_000, "-b:a", "64k", path)
    content = bytearray(path.read_bytes())
    start, length = len(content) // 3, len(content) // 5
    content[start : start + length] = bytes(length)
    path.write_bytes(content)
    starts, unheard = heard(edge, path)
    assert starts == [pytest.approx(50, abs=1)]
    assert [(unheard[0][0], unheard[-1][1])] == [(pytest.approx(20, abs=2), pytest.approx(33, abs=3))]


@pytest.mark.parametrize("suffixes", ["wav wav", "flac flac", "ogg ogg", "opus opus", "ogg opus", "mp3 mp3"])
def test_joined_files_are_heard_whole(suffixes, edge, minute, tmp_path):
    first, second = (tmp_path / f"{number}.{suffix}" for number, suffix in enumerate(suffixes.split()))
    ffmpeg("-i", minute, "-t", 30, first)
    ffmpeg("-ss", 30, "-i", minute, "-ar", 48_000, "-ac", 2, second)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert heard(edge, first) == ([50], [])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_sound_that_starts_late_or_ends_early_keeps_the_pictures_time(suffix, edge, minute, tmp_path):
    late, early, whole = (tmp_path / f"{name}.{suffix}" for name in ("late", "early", "whole"))
    ffmpeg(*PICTURE, "-itsoffset", 20, "-ss", 20, "-i", minute, "-c:a", "aac", late)
    ffmpeg(*PICTURE, "-t", 30, "-i", minute, "-c:a", "aac", early)
    ffmpeg(*PICTURE, "-i", minute, "-c:a", "aac", whole)
    assert [heard(edge, path) for path in (late, early, whole)] == [([50], [(0, 20)]), ([], [(30, 60)]), ([50], [])]


def test_the_default_track_is_heard_and_the_others_are_named(edge, minute, tmp_path):
    quiet = write_audio(tmp_path / "quiet.wav", hiss(60))
    defaults = ("-disposition:a:0", 0, "-disposition:a:1", "default")
    ffmpeg("-i", quiet, "-i", minute, "-map", 0, "-map", 1, *defaults, tmp_path / "a.mp4")
    verdict = edge.classify(tmp_path / "a.mp4")
    assert (verdict.crying, verdict.warnings) == (True, ["only the default one of its 2 sound tracks was heard"])


@pytest.mark.parametrize(("name", "level"), [("a.wav", 0), ("a.wav", 0.3), ("a.m4a", 0), ("a.opus", 0)])
def test_a_dead_microphone_is_not_heard_and_a_short_gap_is(name, level, edge, tmp_path):
    audio = np.r_[hiss(5), np.zeros(4 * RATE), hiss(11), np.full(20 * RATE, level), hiss(5)].astype("f4")
    ffmpeg("-i", write_audio(tmp_path / "source.wav", audio), "-ar", 48_000, tmp_path / name)
    dead = [pytest.approx((20, 40), abs=1)]
    assert (edge.classify(tmp_path / name).unheard, scan(edge, tmp_path / name).unheard) == (dead, dead)
    events = []
    watch = Watch(edge, EpisodeRules(), WatchSettings(), events.append, 0.0)
    for number, block in enumerate(np.array_split(load_audio(tmp_path / name), 180), start=1):
        watch.hear(block, number / 4)
    assert [event.event for event in events] == ["listening", "cant_hear", "hearing_again"]


def test_programs_and_people_can_tell_damage_from_a_quiet_night(minute, tmp_path):
    (tmp_path / "cut.wav").write_bytes(minute.read_bytes()[: 2 * 15 * RATE])
    write_audio(tmp_path / "muted.wav", np.zeros(3 * RATE, "f4"))
    write_audio(tmp_path / "quiet.wav", hiss(20))
    write_audio(tmp_path / "cried.wav", np.r_[room_with_cries(10, (2, 6)), np.zeros(10 * RATE, "f4")])

    def run(*arguments, status):
        return bbcry(*arguments, status=status, cwd=tmp_path)

    assert run("scan", "quiet.wav", "--json", status=0).stdout == ""
    (line,) = json_lines(run("scan", "cut.wav", "--json", status=3).stdout)
    assert (line["unheard"], "cut short" in line["error"]) == ([pytest.approx([15, 60], abs=0.1)], True)
    (line,) = json_lines(run("scan", "cried.wav", "--json", status=0).stdout)
    assert (round(line["start_s"]), line["unheard"]) == (2, [[10, 20]])
    assert run("classify", "cut.wav", "muted.wav", "quiet.wav", status=3).stdout.splitlines() == [
        "cut.wav: No baby crying heard, but 45 s could not be heard.",
        "muted.wav: Couldn't hear anything.",
        "quiet.wav: No baby crying heard.",
    ]
    assert "only 0 s could be heard" in run("calibrate", "muted.wav", status=1).stderr


@pytest.fixture(scope="module")
def small_files(cry_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    for suffix in ("wav", "aiff", "caf", "w64", "flac", "opus", "m4a", "aac", "ts"):
        ffmpeg("-i", cry_file, "-t", 2, folder / f"a.{suffix}")
    return sorted(folder.iterdir())


@given(st.lists(st.tuples(st.integers(0, 130), st.binary(min_size=1, max_size=8)), min_size=1, max_size=3))
def test_a_damaged_header_gives_a_verdict_or_a_clear_error(edge, small_files, changes):
    for source in small_files:
        content, path = bytearray(source.read_bytes()), source.with_stem("damaged")
        for position, junk in changes:
            content[position : position + len(junk)] = junk
        path.write_bytes(content)
        try:
            assert edge.classify(path).duration_s > 0
        except AudioError as error:
            assert str(error).startswith(("it", "the", "a sample rate")) or "channels" in str(error)
