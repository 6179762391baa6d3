import struct
import subprocess
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
import soxr
import torch
from helpers import RATE, ffmpeg, hiss, needs_program, room_with_cries, serving, write_audio

from bbcry_hf import AudioError, load_audio
from bbcry_hf.audio import Recording, find_audio
from bbcry_hf.audio.example import synthetic_cry

pytestmark = needs_program("ffmpeg", "sox")

VIDEO = "-f lavfi -i color=size=64x64:duration=6"
ORDINARY = {
    "u8.wav": "-c:a pcm_u8",
    "24.wav": "-c:a pcm_s24le -ar 192000",
    "32.wav": "-c:a pcm_s32le -ar 44100",
    "float.wav": "-c:a pcm_f32le",
    "mu.wav": "-c:a pcm_mulaw -ar 8000",
    "a.flac": "",
    "cover.mp3": "-f lavfi -i color=size=64x64:duration=0.04 -map 0 -map 1 -c:v mjpeg -ar 44100",
    "a.ogg": "",
    "a.opus": "",
    "live.webm": "-live 1",
    "a.m4a": "-ar 44100",
    "a.3gp": "-c:a aac",
    "a.caf": "",
    "a.aiff": "",
    "video.mp4": VIDEO,
    "one silent channel.wav": "-af pan=stereo|c1=c0",
    "opposite phase.wav": "-af pan=stereo|c0=c0|c1=-1*c0",
    "six.wav": "-af pan=5.1|c2=c0",
    "sixteen.wav": "-af pan=hexadecagonal|c9=c0",
    "eight planes.ogg": "-af pan=7.1|c2=c0 -q:a 6",
    "sixteen planes.opus": "-af pan=hexadecagonal|c9=c0 -mapping_family 255",
    "double.wav": "-c:a pcm_f64le",
    "quiet.wav": "-af volume=-45dB",
    "very quiet.wav": "-af volume=-90dB:precision=float -c:a pcm_f32le",
    "offset.wav": "-af dcshift=0.3",
    "really-flac.WAV": "-f flac",
    "http: é [1].wav": "",
    "tags.mp3": "-metadata title=caf\udce9",
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_files_give_the_clean_answer(name, edge, cry_file, tmp_path):
    ffmpeg("-i", cry_file, *ORDINARY[name].split(), f"file:{tmp_path / name}")
    verdict = edge.classify(tmp_path / name)
    assert (verdict.crying, verdict.warnings) == (True, [])
    assert verdict.cry_probability == pytest.approx(edge.classify(cry_file).cry_probability, abs=0.1)
    assert verdict.duration_s == pytest.approx(6, abs=0.1)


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
    assert 15 < recording.damage[0][0] < 30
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
        list(Recording(cry_file, max_duration_s=5).blocks())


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
