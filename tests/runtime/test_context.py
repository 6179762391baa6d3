"""The second look at doubtful windows is the same in every interface."""

import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import RATE, bbcry, hiss
from scipy.special import expit

import bbcry_hf
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.modeling import BbcryForAudioClassification
from bbcry_hf.modeling.windows import cut_windows

FAINT_CRY = synthetic_cry(6) + hiss(6, level=0.15)


@pytest.fixture(scope="module")
def model():
    return BbcryForAudioClassification.from_pretrained(bbcry_hf.checkpoint_path())


@torch.no_grad()
def test_only_doubtful_windows_are_revised_and_never_their_reasons(model):
    low, high = model.config.context_range
    before = torch.tensor([[-odds, -0.1, -2.35] for odds in (low - 1, low, (low + high) / 2, high, high + 1)])
    after = model.reconsider(torch.from_numpy(hiss(4)).expand(5, -1), before)
    torch.testing.assert_close(after[[0, 1, 3, 4]], before[[0, 1, 3, 4]])
    torch.testing.assert_close(after[:, 1:], before[:, 1:])
    assert after[2, 0] > before[2, 0] + 1  # four seconds of hiss are no cry


@torch.no_grad()
def test_torch_the_runtime_and_the_documented_use_of_the_graphs_agree(model, edge):
    clip = torch.from_numpy(FAINT_CRY)
    expected, windows = model(clip[None]).logits[0, 0], torch.stack(cut_windows(clip))
    assert abs(expected - model.pool(model.score_windows(windows))[0]) > 0.2  # so the context matters here
    assert edge.classify(FAINT_CRY, RATE).cry_probability == pytest.approx(expit(-expected.item()), abs=0.03)

    def run(name, **inputs):
        return onnxruntime.InferenceSession(edge.checkpoint.folder / f"onnx/{name}.onnx").run(None, inputs)[0]

    logits, padded = run("model_int8", windows=windows.numpy()), np.pad(FAINT_CRY, (3 * RATE, 0))
    contexts = np.stack([padded[row * RATE // 2 :][: 4 * RATE] for row in range(1, len(logits))])
    logits[1:] = run("context_int8", contexts=contexts, window_logits=logits[1:])
    assert run("pooling", window_logits=logits)[0] == pytest.approx(expected.item(), abs=0.15)


def test_a_missing_context_graph_is_named_before_any_sound_is_heard(cry_file, tmp_path):
    folder = shutil.copytree(bbcry_hf.checkpoint_path(), tmp_path / "model")
    (folder / "onnx/context_int8.onnx").unlink()
    with pytest.raises(bbcry_hf.CheckpointError, match=r"context_int8\.onnx is missing"):
        bbcry_hf.load(folder)
    bbcry("export", folder, "--clips", cry_file)
    assert bbcry_hf.load(folder).classify(cry_file).crying


def test_damaged_context_weights_are_an_error_and_not_a_quiet_night(tmp_path):
    model = BbcryForAudioClassification.from_pretrained(bbcry_hf.checkpoint_path())
    model.context.classifier.bias.data[:] = torch.nan
    model.save_pretrained(tmp_path)
    with pytest.raises(bbcry_hf.CheckpointError, match="NaN"):
        bbcry_hf.load(tmp_path).classify(FAINT_CRY, RATE)


def test_both_graphs_together_are_under_a_megabyte(edge):
    assert sum(path.stat().st_size for path in edge.checkpoint.folder.glob("onnx/*_int8.onnx")) < 1e6
