"""What users of transformers do by habit."""

import copy

import numpy as np
import pytest
import torch
import transformers
from datasets import Dataset
from helpers import RATE, bbcry, hiss, json_lines, room_with_cries, tone
from huggingface_hub import ModelCard

import bbcry_hf
from bbcry_hf.modeling import BbcryConfig, BbcryForAudioClassification, BbcryModel
from bbcry_hf.names import SHIPPED_MODELS

SMALL = {"hidden_size": 24, "intermediate_size": 16, "num_attention_heads": 2}
PRESETS = {"edge": SMALL | {"reason_layer": 5}} | {
    name: SMALL | {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2} for name in ("v1", "v2", "v3", "v4")
}
AUDIO = torch.from_numpy(np.stack([room_with_cries(3, (1, 2)), hiss(3)]))


@pytest.fixture(params=PRESETS)
def model(request):
    torch.manual_seed(0)
    return BbcryModel(
        BbcryConfig.from_preset(request.param, ["hunger", "no_cry", "pain"], **PRESETS[request.param])
    ).eval()


@pytest.mark.parametrize("labels", [["hunger", "no_cry", "pain", "tired"], [0, 1]])
def test_the_stock_recipe_trains_reloads_exports_publishes_and_classifies(labels, cry_file, tmp_path):
    folder = bbcry_hf.checkpoint_path("bbcry-edge")
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    model = transformers.AutoModelForAudioClassification.from_pretrained(
        folder,
        num_labels=len(labels),
        id2label={str(number): str(label) for number, label in enumerate(labels)},
        label2id={str(label): str(number) for number, label in enumerate(labels)},
        ignore_mismatched_sizes=True,
    )
    model.freeze_feature_encoder()
    frozen = copy.deepcopy(model.network.front_end.state_dict())
    clips = [tone(300 + 200 * (number % 2), 0.3 + 0.1 * number, number) for number in range(5)]
    data = Dataset.from_dict({"input_values": clips, "label": np.arange(5, dtype=np.int32) % 2})
    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(
            tmp_path / "run", per_device_train_batch_size=2, use_cpu=True, disable_tqdm=True
        ),
        train_dataset=data,
        processing_class=extractor,
        compute_metrics=lambda found: {"columns": found.predictions.shape[1]},
    )
    trainer.train()
    assert trainer.evaluate(data)["eval_columns"] == len(labels)
    torch.testing.assert_close(model.network.front_end.state_dict(), frozen)
    trainer.save_model(tmp_path / "model")

    cry = bbcry_hf.load_audio(cry_file)
    scores = {
        entry["label"]: entry["score"]
        for entry in transformers.pipeline(model=str(tmp_path / "model"), task="audio-classification")(cry)
    }
    crying = 1 - scores.pop("no_cry", 0)
    bbcry("export", tmp_path / "model", "--clips", cry_file, "--out", tmp_path / "exported")
    bbcry("publish", tmp_path / "model", "me/mine", "--dry-run", "--out", tmp_path / "staged")
    assert ModelCard.load(tmp_path / "staged/README.md").data.license == "cc-by-sa-4.0"
    for name in ("model", "exported", "staged"):
        (verdict,) = json_lines(bbcry("classify", cry_file, "--model", tmp_path / name, "--json").stdout)
        assert verdict["crying"]
        assert verdict["reason_scores"] == pytest.approx(
            {key: value / crying for key, value in scores.items()}, abs=0.05
        )


def test_moving_no_cry_moves_its_logit():
    folder, load = bbcry_hf.checkpoint_path(), transformers.AutoModelForAudioClassification.from_pretrained
    moved = load(folder, id2label=dict(enumerate(["discomfort", "no_cry", "pain"])))
    torch.testing.assert_close(moved(AUDIO).logits, load(folder)(AUDIO).logits[:, [1, 0, 2]])


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_frames_follow_time_and_a_clip_has_one_vector_with_or_without_torch(name):
    model, audio = transformers.AutoModel.from_pretrained(bbcry_hf.checkpoint_path(name)), room_with_cries(6, (4, 2))
    with torch.no_grad():
        output, quiet = (model(torch.from_numpy(clip)[None]) for clip in (audio, hiss(6)))
    moved = (output.last_hidden_state - quiet.last_hidden_state)[0].norm(dim=1) > 1e-3
    assert len(moved) == (299 if name == "bbcry-v4" else 75)
    assert (moved[: len(moved) // 2].any(), moved[len(moved) * 2 // 3 :].all()) == (False, True)
    vector = torch.from_numpy(bbcry_hf.load(name).embed(audio, RATE))
    assert torch.cosine_similarity(vector, output.pooler_output[0], dim=0) > 0.995


def test_states_and_attentions_come_by_argument_or_by_config(model):
    plain, asked = model(AUDIO), model(AUDIO, output_hidden_states=True, output_attentions=True)
    assert (plain.hidden_states, plain.attentions) == (None, None)
    layers, frames = model.config.num_hidden_layers, plain.last_hidden_state.shape[1]
    assert [state.shape for state in asked.hidden_states] == [(2, frames, 24)] * (layers + 1)
    assert [weights.shape for weights in asked.attentions] == [(2, 2, frames, frames)] * layers
    torch.testing.assert_close(asked.attentions[0].sum(3), torch.ones(2, 2, frames))
    torch.testing.assert_close(asked.hidden_states[-1], plain.last_hidden_state)
    model.set_attn_implementation("eager")
    model.config.output_hidden_states = model.config.output_attentions = True
    torch.testing.assert_close(model(AUDIO, return_dict=False), asked.to_tuple())


def test_a_batch_padding_and_saving_change_nothing(model, tmp_path):
    mask = (torch.arange(3 * RATE) < torch.tensor([[3 * RATE], [20_000]])).long()
    alone, batched = model(AUDIO[1:, :20_000]), model(AUDIO, mask)
    frames = alone.last_hidden_state.shape[1]
    for found, expected in (
        (batched.logits[1:], alone.logits),
        (batched.last_hidden_state[1:, :frames], alone.last_hidden_state),
    ):
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert not batched.last_hidden_state[1, frames:].any()
    model.save_pretrained(tmp_path)
    loaded, report = transformers.AutoModelForAudioClassification.from_pretrained(tmp_path, output_loading_info=True)
    assert (type(loaded), any(report.values())) == (BbcryForAudioClassification, False)
    torch.testing.assert_close(loaded(AUDIO, mask).logits, batched.logits)


def test_freezing_the_base_leaves_only_heads_to_learn(model):
    model.train().freeze_base_model()
    model(AUDIO[:1, :RATE], labels=torch.tensor([2])).loss.backward()
    learning = {name.split(".")[1] for name, parameter in model.named_parameters() if parameter.grad is not None}
    assert learning - {"reason_head"} == {"projector", "classifier"}


@pytest.mark.parametrize("model", ["edge", "v4"], indirect=True)
def test_torch_export_and_half_precision(model):
    exported = torch.export.export(model, (AUDIO,), {"attention_mask": torch.ones_like(AUDIO)}).module()
    found = exported(AUDIO.flip(0), attention_mask=torch.ones_like(AUDIO))
    torch.testing.assert_close(found.logits, model(AUDIO.flip(0)).logits)
    torch.testing.assert_close(model.bfloat16()(AUDIO.flip(0)).logits, found.logits, atol=0.1, rtol=0)


def test_the_shipped_edge_exports_and_halves_with_its_context_network():
    model = BbcryForAudioClassification.from_pretrained(bbcry_hf.checkpoint_path())
    faint = AUDIO + torch.from_numpy(hiss(3, level=0.1))
    expected = model(faint).logits
    torch.testing.assert_close(torch.export.export(model, (AUDIO,)).module()(faint).logits, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(model.bfloat16()(faint).logits, expected, atol=0.3, rtol=0)
