import resource
import struct
import subprocess
from functools import partial
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
import soxr
import torch
from formats import ORDINARY, VIDEO
from helpers import RATE, bbcry, ffmpeg, hiss, json_lines, needs_program, room_with_cries, serving, write_audio

from bbcry_hf import AudioError, load_audio
from bbcry_hf.audio import Recording, find_audio
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.corpora import read_corpus
from bbcry_hf.training.store import AudioStore

pytestmark = needs_program("ffmpeg", "sox")


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_files_give_the_clean_answer(name, edge, cry_file, ordinary_files):
    verdict = edge.classify(ordinary_files / name)
    assert (verdict.crying, verdict.warnings) == (True, [])
    assert verdict.cry_probability == pytest.approx(edge.classify(cry_file).cry_probability, abs=0.1)
    assert verdict.duration_s == pytest.approx(6, abs=0.1)


def test_scan_and_training_hear_ordinary_files_as_classify_does(edge, cry_file, ordinary_files, tmp_path):
    clean = pytest.approx(edge.classify(cry_file).cry_probability, abs=0.1)
    episodes = json_lines(bbcry("scan", ordinary_files, "--json").stdout)
    assert [episode["cry_probability"] for episode in episodes] == [clean] * len(ORDINARY)
    store = AudioStore(read_corpus(ordinary_files.parent).clips, tmp_path)
    heard = [edge.classify(store.audio(index), RATE).cry_probability for index in range(len(store.clips))]
    assert heard == [clean] * len(ORDINARY)


def test_a_sound_track_in_an_unknown_codec_is_passed_over(edge, cry_file, tmp_path):
    path = tmp_path / "video.mov"
    ffmpeg("-i", cry_file, "-map", 0, "-map", 0, "-c:a:0", "pcm_mulaw", "-c:a:1", "aac", path)
    head, _, tail = path.read_bytes().rpartition(b"ulaw")
    path.write_bytes(head + b"zzzz" + tail)
    assert edge.classify(path).cry_probability == pytest.approx(edge.classify(cry_file).cry_probability, abs=0.1)


def test_amr_is_read(edge, cry_file, tmp_path):
    subprocess.run(["sox", cry_file, "-r", "8000", "-C", "7", "-t", "amr-nb", tmp_path / "a.amr"], check=True)
    assert edge.classify(tmp_path / "a.amr").crying


@pytest.mark.parametrize("name", ["a.amr", "a.3gp"])
def test_amrs_pauses_are_no_damage(name, tmp_path):
    source = write_audio(tmp_path / "a.wav", room_with_cries(12, (4, 3)))
    subprocess.run(["sox", source, "-r", "8000", "-t", "amr-nb", tmp_path / "sox.amr"], check=True)
    ffmpeg("-i", tmp_path / "sox.amr", "-c", "copy", tmp_path / name)
    recording = Recording(tmp_path / name)
    audio = np.concatenate(list(recording.blocks()))
    assert (len(audio) / RATE, recording.warnings) == (12, [])
    assert np.argmax(np.abs(audio) > 0.1) / RATE == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000])
def test_a_wav_with_no_length_is_read_whole(size, cry_file, tmp_path):
    content = bytearray(cry_file.read_bytes())
    struct.pack_into("<I", content, content.index(b"data") + 4, size)
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_array_equal(load_audio(tmp_path / "a.wav"), load_audio(cry_file))


@pytest.mark.parametrize("suffix", ["mp3", "aac"])
def test_the_rate_may_change_midway(suffix, edge, cry_file, tmp_path):
    parts = [tmp_path / f"{rate}.{suffix}" for rate in (44100, 22050)]
    for part in parts:
        ffmpeg("-i", cry_file, "-ar", part.stem, *["-write_xing", 0, "-id3v2_version", 0] * (suffix == "mp3"), part)
    (tmp_path / f"both.{suffix}").write_bytes(b"".join(part.read_bytes() for part in parts))
    verdict = edge.classify(tmp_path / f"both.{suffix}")
    assert (verdict.crying, verdict.warnings) == (True, [])
    assert verdict.duration_s == pytest.approx(12, abs=0.3)


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "aiff", "caf", "webm", "ogg"])
def test_a_truncated_file_gives_what_is_there_and_says_so(suffix, edge, cry_file, tmp_path):
    path = tmp_path / f"cut.{suffix}"
    ffmpeg("-i", cry_file, path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 4 * 3])
    verdict = edge.classify(path)
    assert verdict.crying
    assert 2.5 < verdict.duration_s < 5.2
    assert "cut short" in verdict.warnings[0]


@pytest.mark.parametrize("suffix", ["flac", "ogg", "m4a", "mp3", "opus"])
def test_times_stay_true_across_damage(suffix, tmp_path):
    path = tmp_path / f"damaged.{suffix}"
    ffmpeg("-i", write_audio(tmp_path / "whole.wav", room_with_cries(60, (50, 5))), path)
    content = bytearray(path.read_bytes())
    start, length = len(content) // 3, len(content) // 12
    content[start : start + length] = bytes(length)
    path.write_bytes(content)
    recording = Recording(path)
    audio = np.concatenate(list(recording.blocks()))
    assert 25 + np.argmax(np.abs(audio[25 * RATE :]) > 0.1) / RATE == pytest.approx(50, abs=0.3)
    assert 15 < recording.unheard[0][0] < 30
    assert "damaged" in recording.warnings[0]


def test_bad_files_name_their_cause(edge, cry_file, tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "header.wav").write_bytes(cry_file.read_bytes().partition(b"data")[0] + b"data\0\0\0\0")
    (tmp_path / "text.wav").write_text("dear diary\n" * 50)
    (tmp_path / "folder").mkdir()
    ffmpeg(*VIDEO.split(), tmp_path / "mute.mp4")
    ffmpeg("-f", "lavfi", "-i", "aevalsrc=0:d=1", "-c:a", "pcm_f32le", tmp_path / "nan.wav")
    (tmp_path / "nan.wav").write_bytes((tmp_path / "nan.wav").read_bytes()[:-4] + struct.pack("<f", np.nan))
    ffmpeg("-i", cry_file, "-ar", 1000, tmp_path / "slow.wav")
    causes = {
        "empty.wav": "empty",
        "header.wav": "no audio samples",
        "text.wav": "not audio",
        "folder": "no recordings",
        "mute.mp4": "no sound track",
        "nan.wav": "NaN",
        "slow.wav": "1000 Hz",
        "missing.wav": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(AudioError, match=cause):
            edge.classify(tmp_path / name)
    with pytest.raises(AudioError, match="longer than the limit"):
        list(Recording(cry_file, max_duration_s=4).blocks())


@pytest.mark.parametrize(
    ("channels", "rate", "size", "cause"),
    [(1, 4000, 3 * 10**9, "limit of 168 hours"), (1, 2 * 10**9, 10**5, "384000 Hz"), (500, RATE, 10**7, "1 to 32")],
)
def test_past_a_limit_a_file_is_refused_under_a_memory_cap(channels, rate, size, cause, tmp_path):
    with (tmp_path / "a.wav").open("wb") as file:
        layout = struct.pack("<IHHIIHH", 16, 1, channels, rate, rate * channels, channels, 8)
        file.write(b"RIFF" + struct.pack("<I", size + 36) + b"WAVEfmt " + layout + b"data" + struct.pack("<I", size))
        file.truncate(44 + size)  # sparse, so it takes no room
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (500 << 20, 500 << 20))
    assert cause in bbcry("classify", tmp_path / "a.wav", status=1, preexec_fn=cap).stderr


def test_a_playlist_opens_no_other_file_or_address(edge, cry_file, tmp_path):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    (tmp_path / "cry.wav").write_bytes(cry_file.read_bytes())
    with serving(Handler) as address:
        (tmp_path / "a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{address}/a.aac\n#EXT-X-ENDLIST\n"
        )
        (tmp_path / "b.wav").write_text("ffconcat version 1.0\nfile cry.wav\n")
        for path in (tmp_path / "a.m3u8", tmp_path / "b.wav", f"{address}/cry.wav"):
            with pytest.raises(AudioError):
                edge.classify(path)
    assert not asked


def test_arrays_of_every_usual_kind_agree(edge):
    cry = synthetic_cry()
    stereo = np.stack([cry, -cry])
    arrays = [
        (cry * 2**15).astype("int16"),
        (cry * 2**31).astype("int32"),
        cry.astype("float64") * 2**15,
        stereo,
        stereo.T,
        cry[None],
    ]
    expected = edge.classify(cry, RATE).cry_probability
    for array in (*arrays, torch.tensor(stereo, requires_grad=True), cry.tolist()):
        assert edge.classify(array, sample_rate=RATE).cry_probability == pytest.approx(expected, abs=0.01)
    assert edge.classify(soxr.resample(cry, RATE, 44100), 44100).cry_probability == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("array", "rate", "cause"),
    [
        (hiss(1), None, "needs its rate"),
        ([], RATE, "no samples"),
        ([np.inf], RATE, "infinite"),
        (np.ones((99, 99)), RATE, "channels"),
        (hiss(1), 0, "rate"),
    ],
)
def test_bad_arrays_name_their_cause(array, rate, cause, edge):
    with pytest.raises(AudioError, match=cause):
        edge.classify(array, rate)


def test_folders_give_only_their_recordings(tmp_path):
    for name in ("b.WAV", "a/x.m4a", ".DS_Store", "._b.WAV", "notes.doc", ".trash/c.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_audio([tmp_path, "./given.txt"])) == [f"{tmp_path}/b.WAV", f"{tmp_path}/a/x.m4a", "./given.txt"]
