import copy
import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import DATA, RATE, hiss, needs_data, python, room_with_cries, tone, without_modules
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoModelForAudioClassification, Wav2Vec2Model, pipeline

import bbcry_hf
from bbcry_hf.audio import Windower
from bbcry_hf.modeling import BbcryConfig, BbcryForAudioClassification
from bbcry_hf.modeling.encoder import PositionalConvolution
from bbcry_hf.modeling.front_ends import WaveformFrontEnd
from bbcry_hf.modeling.windows import cut_context, cut_windows, window_starts
from bbcry_hf.names import SHIPPED_MODELS
from bbcry_hf.runtime.backends import load_torch_model
from bbcry_hf.runtime.checkpoint import SHIPPED
from bbcry_hf.training.teacher import load_teacher


@pytest.mark.parametrize(
    ("preset", "layers", "millions"), [("v1", 8, 19.87), ("v2", 6, 16.32), ("v3", 4, 12.78), ("v4", 2, 9.23)]
)
def test_presets_have_the_papers_sizes(preset, layers, millions):
    with torch.device("meta"):
        model = BbcryForAudioClassification(BbcryConfig.from_preset(preset, list("abcde")))
    assert len(model.network.encoder.layers) == layers
    assert model.num_parameters() / 1e6 == pytest.approx(millions, abs=0.01)


def test_the_real_teacher_computes_what_stock_wav2vec2_does():
    name = "facebook/wav2vec2-base-960h"
    window = torch.from_numpy(room_with_cries(1, (0, 1)))[None]
    teacher = load_teacher(name, list("abcde")).eval()
    with torch.no_grad():
        expected = Wav2Vec2Model.from_pretrained(name)(
            (window - window.mean()) / window.std(), output_hidden_states=True
        )
        found = teacher(window, output_hidden_states=True)
    assert teacher.num_parameters() / 1e6 == pytest.approx(94.57, abs=0.01)
    torch.testing.assert_close(found.hidden_states, expected.hidden_states, atol=5e-3, rtol=1e-2)


@torch.no_grad()
def test_the_first_layer_is_exact_on_audio_with_no_treble():
    front_end = load_torch_model(SHIPPED / "bbcry-v4").network.front_end
    window = torch.from_numpy(tone(300, 1, seed=0)).cumsum(0)[None]
    convolved = F.conv1d(front_end.standardise(window).double()[:, None], front_end.convs[0].weight.double(), stride=5)
    norm = copy.deepcopy(front_end.norm).double()
    torch.testing.assert_close(front_end.first_layer(window), F.gelu(norm(convolved)).mT.float(), atol=5e-3, rtol=0)


@given(st.integers(1, 100_000), st.lists(st.integers(0, 100_000), max_size=6))
def test_streams_and_the_model_cut_the_same_windows_and_contexts(length, cuts):
    audio, windower = hiss(7)[:length], Windower()
    streamed = [heard for block in np.split(audio, sorted(cuts)) for heard in windower.push(block)] + windower.finish()
    clip = torch.from_numpy(audio)
    np.testing.assert_allclose([heard[-RATE:] for heard in streamed], torch.stack(cut_windows(clip)), atol=1e-8)
    for heard, start in list(zip(streamed, window_starts(length), strict=True))[1:]:
        np.testing.assert_array_equal(np.pad(heard, (4 * RATE - len(heard), 0)), cut_context(clip, start))


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_pipeline_and_api_agree_whatever_the_batch(name):
    clips = [room_with_cries(4, (1, 3)), hiss(0.01), room_with_cries(2, (0, 2))[:21_000], np.zeros(RATE, np.float32)]
    pipe, classifier = pipeline("audio-classification", bbcry_hf.checkpoint_path(name)), bbcry_hf.load(name)
    for clip, alone, batched in zip(clips, pipe(clips), pipe(clips, batch_size=4), strict=True):
        scores = {entry["label"]: entry["score"] for entry in alone}
        assert {entry["label"]: entry["score"] for entry in batched} == pytest.approx(scores, abs=1e-4)
        verdict = classifier.classify(clip, RATE)
        assert verdict.cry_probability == pytest.approx(1 - scores["no_cry"], abs=0.05)
        assert verdict.cry_probability * verdict.reason_scores["pain"] == pytest.approx(scores["pain"], abs=0.05)


@needs_data
@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_real_phone_recordings_are_crying_through_both_engines(name):
    pipe, classifier = pipeline("audio-classification", bbcry_hf.checkpoint_path(name)), bbcry_hf.load(name)
    for path in (DATA / "corvin/AMJ_D01.flac", DATA / "esc10/baby_cry/1-187207-A.ogg"):
        scores = {entry["label"]: entry["score"] for entry in pipe(bbcry_hf.load_audio(path))}
        verdict = classifier.classify(path)
        assert verdict.crying
        assert verdict.cry_probability == pytest.approx(1 - scores["no_cry"], abs=0.03)


def test_a_saved_folder_loads_with_remote_code_and_no_package(tmp_path):
    model = BbcryForAudioClassification(BbcryConfig.from_preset("edge")).eval()
    model.save_pretrained(tmp_path / "model")
    source = """
import json, numpy, torch, transformers
audio = numpy.sin(numpy.arange(20000, dtype="float32") / 5)
for auto in (transformers.AutoModel, transformers.AutoModelForAudioClassification):
    logits = auto.from_pretrained(sys.argv[1], trust_remote_code=True)(torch.tensor(audio)[None]).logits
assert len(transformers.pipeline("audio-classification", sys.argv[1], trust_remote_code=True)(audio)) == 3
print(json.dumps(logits.tolist()))
"""
    found = json.loads(python(without_modules("bbcry_hf") + source, tmp_path / "model", cwd=tmp_path))
    audio = torch.from_numpy(np.sin(np.arange(20000, dtype="float32") / 5))[None]
    for auto in (AutoModel, AutoModelForAudioClassification):
        torch.testing.assert_close(auto.from_pretrained(tmp_path / "model")(audio).logits, model(audio).logits)
    torch.testing.assert_close(torch.tensor(found), model(audio).logits, atol=1e-4, rtol=0)


def test_whole_clips_can_be_fine_tuned_and_long_ones_keep_no_graph():
    model = BbcryForAudioClassification(BbcryConfig.from_preset("edge"))
    model(torch.randn(2, 6 * RATE), labels=torch.tensor([0, 2])).loss.backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    assert not model.eval()(torch.randn(1, 30 * RATE)).logits.requires_grad


def test_pooling_follows_the_most_cry_like_windows():
    model = BbcryForAudioClassification(BbcryConfig.from_preset("edge"))
    crying, quiet = [-4.0, np.log(0.1), np.log(0.9)], [20.0, np.log(0.9), np.log(0.1)]
    pooled = model.pool(torch.tensor([crying] * 5 + [quiet] * 15, dtype=torch.float32))
    assert pooled.tolist() == pytest.approx(crying, abs=1e-4)


def test_bad_settings_and_samples_are_refused():
    with pytest.raises(ValueError, match="newer Bbcry"):
        BbcryConfig(format_version=99)
    with pytest.raises(ValueError, match="NaN"):
        BbcryForAudioClassification(BbcryConfig.from_preset("edge"))(torch.full((1, 100), torch.nan))


@pytest.mark.parametrize("kernel", [50, 97, 128])
def test_positions_are_the_same_in_training_as_in_use(kernel):
    convolution = PositionalConvolution(32, 32, kernel, padding=kernel // 2, groups=4)
    states = torch.randn(2, 49, 32, generator=torch.Generator().manual_seed(0))
    trained, used = convolution.train()(states), convolution.eval()(states)
    gradients = [torch.autograd.grad(output.square().mean(), convolution.weight)[0] for output in (trained, used)]
    torch.testing.assert_close(trained, used)
    torch.testing.assert_close(*gradients)


def test_the_convolutions_are_the_same_in_training_as_in_use():
    front_end = WaveformFrontEnd(BbcryConfig(conv_dim=[16] * 7))
    windows = torch.randn(2, 16_000, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(front_end.train()(windows), front_end.eval()(windows), rtol=1e-3, atol=1e-8)
