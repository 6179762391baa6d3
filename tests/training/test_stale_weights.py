"""No weights are silently random or stale."""

import json
import shutil

import pytest
import torch
import transformers
from helpers import RATE, hiss, write_audio
from safetensors.torch import load_file, save_file

import bbcry_hf
from bbcry_hf import CheckpointError
from bbcry_hf.corpora import read_corpus, split_clips
from bbcry_hf.modeling import BbcryConfig, BbcryForAudioClassification
from bbcry_hf.runtime.checkpoint import DIGEST_SETTINGS
from bbcry_hf.training.recipe import read_recipe
from bbcry_hf.training.run import Run
from bbcry_hf.training.stages import train_teacher
from bbcry_hf.training.teacher import load_teacher


def relabelled(name, labels, **options):
    return transformers.AutoModelForAudioClassification.from_pretrained(
        bbcry_hf.checkpoint_path(name),
        num_labels=len(labels),
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        **options,
    )


@pytest.mark.parametrize("name", ["bbcry-edge", "bbcry-v4"])
@pytest.mark.parametrize("labels", ["ab", "abc", "abcde"])
def test_new_labels_inherit_no_old_output(name, labels):
    model = relabelled(name, labels, ignore_mismatched_sizes=True)
    output = model(torch.stack([torch.zeros(RATE), torch.from_numpy(hiss(1))]), labels=torch.tensor([0, 0]))
    torch.testing.assert_close(output.logits.softmax(1), torch.full((2, len(labels)), 1 / len(labels)))
    output.loss.backward()
    assert all(layer.weight.grad.any() for layer in model.output_layers())


def test_the_detector_stays_with_its_label_and_reasons_may_be_renamed():
    audio = torch.from_numpy(hiss(1))[None]
    expected = relabelled("bbcry-edge", ["no_cry", "discomfort", "pain"])(audio).logits
    assert (
        relabelled("bbcry-edge", ["no_cry", *"abc"], ignore_mismatched_sizes=True)(audio).logits[0, 0] == expected[0, 0]
    )
    torch.testing.assert_close(relabelled("bbcry-edge", ["no_cry", "everyday", "pain"])(audio).logits, expected)
    for labels in ("abc", ["no_cry", "pain", "discomfort"]):
        with pytest.raises(ValueError, match="were trained for"):
            relabelled("bbcry-edge", labels)


def test_a_teacher_of_another_kind_or_with_missing_weights_is_refused(tiny_wav2vec2, tmp_path):
    with pytest.raises(CheckpointError, match="of type 'bbcry'"):
        load_teacher(bbcry_hf.checkpoint_path(), "ab")
    folder = shutil.copytree(tiny_wav2vec2, tmp_path / "teacher")
    weights = load_file(folder / "model.safetensors")
    save_file({name: value for name, value in weights.items() if "layers.2." not in name}, folder / "model.safetensors")
    with pytest.raises(CheckpointError, match="lacks 17 of its weights"):
        load_teacher(str(folder), "ab")


def test_the_digest_covers_every_setting_that_changes_the_model(tmp_path):
    own = set(BbcryConfig().to_dict()) - set(transformers.PreTrainedConfig().to_dict())
    assert own - set(DIGEST_SETTINGS[-1]) == {
        "cry_threshold",
        "dropout",
        "format_version",
        "license",
        "reason_thresholds",
    }
    folder = shutil.copytree(bbcry_hf.checkpoint_path(), tmp_path / "copy")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"conv_band_stride": [1, 2, 2, 1, 2, 1]}))
    with pytest.raises(CheckpointError, match="does not match"):
        bbcry_hf.load(folder)


def test_caches_follow_the_contents_of_the_teacher_and_the_backgrounds(tiny_wav2vec2, tone_corpus, tmp_path):
    teacher, corpus = shutil.copytree(tiny_wav2vec2, tmp_path / "teacher"), read_corpus(tone_corpus)
    noise, room = (write_audio(tmp_path / name / "a.wav", hiss(1)) for name in ("noise", "room"))
    changes = [f"teacher.name={teacher}", f"noise_folder={noise.parent}", f"room_folder={room.parent}"]
    recipe = read_recipe(None, [*changes, "teacher.windows=8", "teacher.epochs=1", "augmentation.codecs=[]"])

    def trained_teacher():
        return train_teacher(Run(corpus, split_clips(corpus.clips, 0, 0, 0), recipe, tmp_path / "run"))

    folders = [trained_teacher(), trained_teacher()]
    for path in (noise, room):
        write_audio(path, hiss(1, seed=1))
        folders.append(trained_teacher())
    weights = load_file(teacher / "model.safetensors")
    save_file({name: -value for name, value in weights.items()}, teacher / "model.safetensors")
    folders.append(trained_teacher())
    assert (folders[0] == folders[1], len(set(folders))) == (True, 4)
    assert len(list(tmp_path.glob("run/cache/convolutions-*"))) == 4
    first, last = (BbcryForAudioClassification.from_pretrained(folders[at]).network.front_end for at in (0, -1))
    torch.testing.assert_close(first.convs[1].weight, -last.convs[1].weight)
