import json
import os
import resource
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import BBCRY, RATE, bbcry, hiss, json_lines, python, room_with_cries, running, without_modules, write_audio

import bbcry_hf
from bbcry_hf import CheckpointError, Verdict
from bbcry_hf.audio import find_audio
from bbcry_hf.audio.encoding import encode
from bbcry_hf.names import SHIPPED_MODELS
from bbcry_hf.reporting import wording
from bbcry_hf.runtime.batch import file_size, for_each
from bbcry_hf.runtime.decision import Decision

MAIN = "import sys\nfrom bbcry_hf.cli import main\ntry: main()\nexcept SystemExit as end: print('status', end.code)\n"


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(bbcry_hf.checkpoint_path("bbcry-edge"), tmp_path / "copy"))


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_a_short_cry_in_a_quiet_minute_counts_and_silence_does_not(name):
    classifier = bbcry_hf.load(name)
    assert classifier.classify(room_with_cries(60, (31, 3)), RATE).crying
    for quiet in (np.zeros(5 * RATE), hiss(5), np.full(RATE, 0.5), hiss(0.001)):
        verdict = classifier.classify(quiet, RATE)
        assert (verdict.crying, verdict.reason) == (False, None)


def test_a_bad_file_loses_nothing_else(edge, cry_file, tmp_path):
    write_audio(tmp_path / "quiet.wav", hiss(2))
    (tmp_path / "bad.wav").write_text("no")
    done = bbcry("classify", "./bad.wav", cry_file, "./quiet.wav", "--json", status=1, cwd=tmp_path)
    bad, cry, quiet = json_lines(done.stdout)
    assert (list(bad), bad["path"], len(done.stderr.splitlines())) == (["path", "error"], "./bad.wav", 1)
    assert cry["cry_probability"] == edge.classify(cry_file).cry_probability
    assert (cry["crying"], cry["duration_s"], sum(cry["reason_scores"].values())) == (True, 6.0, pytest.approx(1))
    assert (quiet["path"], quiet["crying"], quiet["reason"]) == ("./quiet.wav", False, None)


def test_a_large_folder_keeps_its_order_on_two_cores(tmp_path):
    for number in range(70):
        write_audio(tmp_path / f"{number:02}.wav", hiss(1 + number / 100))
    assert (
        bbcry("classify", tmp_path, "--json", "--threads", 2).stdout
        == bbcry("classify", tmp_path, "--json", "--threads", 1).stdout
    )


def test_decoding_ahead_changes_no_verdict_and_hides_no_error(tmp_path):
    path = write_audio(tmp_path / "long.flac", room_with_cries(200, (170, 5)))
    one, two = (bbcry_hf.load(threads=threads) for threads in (1, 2))
    assert one.classify(path) == two.classify(path)
    (tmp_path / "nan.wav").write_bytes(encode(np.append(hiss(200), np.float32("nan")), "wav", "pcm_f32le"))
    with pytest.raises(bbcry_hf.AudioError, match="NaN"):
        two.classify(tmp_path / "nan.wav")


def test_people_get_a_calm_answer_and_names_stay_text(cry_file, tmp_path):
    shutil.copy(cry_file, tmp_path / "a\x1b[31m\n\udcff.wav")
    out = bbcry("classify", tmp_path, "--example").stdout
    assert out.startswith("synthetic example: A baby is crying.")
    assert "a\\x1b[31m\\n\\udcff.wav: A baby is crying." in out
    assert "not a medical device" in out


def test_reasons_are_likenesses_and_never_findings():
    def said(reason, proven=True):
        return wording.explanation(Verdict(None, 1, True, 0.9, reason, {"a": 0.7, "b": 0.3}, proven, []))

    assert said("pain") == "It sounds like a pain cry."
    assert "does not rule out pain" in said("discomfort")
    assert all("not a finding" in said(reason) for reason in ("asphyxia", "deaf", "1s_Deaf"))
    assert "not an all-clear" in said("normal")
    assert "not supported" in said(None, proven=False)
    assert Decision(0.5, ["a", "b"], {"a": 0.8, "b": 0.1}, True, 5).reason([-9, *np.log([0.7, 0.3])]) is None


def test_help_imports_nothing_heavy_and_classify_needs_no_extra(cry_file):
    assert "Usage" in python(without_modules("numpy", "av", "onnxruntime", "torch", "huggingface_hub") + MAIN, "--help")
    extras = without_modules("torch", "transformers", "scipy", "onnx", "gradio")
    for command in (["classify", cry_file], ["scan", cry_file], ["inspect", cry_file.parent.parent / "none"]):
        assert f"status {int(command[0] == 'inspect')}" in python(extras + MAIN, *command)
    stderr_too = "import sys; sys.stderr = sys.stdout\n"
    assert 'pip install ".[train]"' in python(extras + stderr_too + MAIN, "train", "corpus")


@pytest.fixture(scope="module")
def many_files(cry_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for number in range(3000):
        (folder / f"{number}.wav").hardlink_to(cry_file)
    return folder


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("command", ["classify", "scan"])
def test_ctrl_c_a_closed_pipe_and_a_full_disk_end_cleanly(command, threads, many_files):
    line = [*BBCRY, command, many_files, "--threads", threads]
    for interrupt in (lambda process: process.stdout.close(), lambda process: os.killpg(process.pid, signal.SIGINT)):
        with running(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
            process.stdout.readline()
            interrupt(process)
            assert (process.stderr.read(), process.wait() in (1, 130)) == (b"", True)
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "bbcry: No space left on device\n")


def end_worker(_classifier, _path):
    os._exit(1)


def test_a_killed_worker_is_an_error_and_no_hang(many_files):
    with pytest.raises(bbcry_hf.BbcryError, match="worker process was killed"):
        list(for_each(end_worker, list(find_audio([many_files])), "bbcry-edge", 2, None, file_size))


def test_a_failed_write_leaves_the_old_output_whole(cry_file, tmp_path):
    bbcry("scan", cry_file, "--out", tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    small_disk = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000))
    done = bbcry("scan", cry_file, "--out", tmp_path, status=1, preexec_fn=small_disk)
    assert done.stderr == f"bbcry: {tmp_path}/diary.html can't be written: File too large\n"
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", b"{", "damaged"),
        ("config.json", b'{"model_type": "bert"}', "does not belong"),
        ("config.json", b'{"format_version": 99}', "newer Bbcry"),
        ("config.json", b'{"format_version": 1, "cry_threshold": "0.5"}', "cry_threshold must be a number"),
        ("model.safetensors", b"other weights", "does not match"),
        ("onnx/model_int8.onnx", b"cut", "damaged"),
    ],
)
def test_a_damaged_checkpoint_names_its_cause(name, content, cause, copy):
    (copy / name).write_bytes(content)
    with pytest.raises(CheckpointError, match=cause):
        bbcry_hf.load(copy)


def test_without_an_export_torch_runs_it_and_none_of_its_code(copy, edge, cry_file):
    shutil.rmtree(copy / "onnx")
    (copy / "modeling_bbcry.py").write_text("raise SystemExit('this must never run')")
    assert bbcry_hf.load(copy).classify(cry_file).cry_probability == pytest.approx(
        edge.classify(cry_file).cry_probability, abs=0.03
    )


def test_evidence_of_other_weights_proves_nothing(copy, cry_file):
    evidence = json.loads((copy / "evidence.json").read_text())
    (copy / "evidence.json").write_text(json.dumps(evidence | {"digest": "other"}))
    verdict = bbcry_hf.load(copy).classify(cry_file)
    assert (verdict.crying, verdict.reason, verdict.reasons_proven) == (True, None, False)
