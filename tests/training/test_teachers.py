"""Any audio classifier can teach."""

import numpy as np
import pytest
import torch
import transformers
from helpers import RATE, bbcry, hiss, json_lines, tone

import bbcry_hf
from bbcry_hf.modeling import BbcryConfig, BbcryForAudioClassification
from bbcry_hf.runtime.checkpoint import Checkpoint
from bbcry_hf.training import DistillationArguments, DistillationTrainer
from bbcry_hf.training.any_teacher import Teacher

LABELS = ["pain", "no_cry", "discomfort"]
NAMES = {"id2label": dict(enumerate(LABELS)), "label2id": {label: number for number, label in enumerate(LABELS)}}
TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
CONVOLUTIONS = TINY | {"conv_dim": (8,) * 7, "num_conv_pos_embedding_groups": 2}
CLIPS = [{"input_values": hiss(seconds, number), "labels": number} for number, seconds in enumerate((0.3, 1.7))]


def stock(kind, **settings):
    torch.manual_seed(0)
    return transformers.AutoModelForAudioClassification.from_config(transformers.AutoConfig.for_model(kind, **settings))


def with_detector():
    edge = BbcryForAudioClassification.from_pretrained(bbcry_hf.checkpoint_path())
    return BbcryForAudioClassification(BbcryConfig.from_preset("edge", ["pain", "discomfort"])).with_detector(edge)


def pretrained(name):
    return transformers.AutoModelForAudioClassification.from_pretrained(name, **NAMES)


TEACHERS = {
    "wav2vec2-base-960h": (lambda: pretrained("facebook/wav2vec2-base-960h"), 49),
    "whisper-tiny": (lambda: pretrained("openai/whisper-tiny"), 50),
    "hubert": (lambda: stock("hubert", **CONVOLUTIONS, **NAMES), 49),
    "wavlm": (lambda: stock("wavlm", **CONVOLUTIONS, **NAMES), 49),
    "ast": (lambda: stock("audio-spectrogram-transformer", **TINY, **NAMES), 9),
    "bbcry with a detector": (with_detector, 13),
    "bbcry by name": (lambda: "bbcry-edge", 13),
}


def trainer_for(teacher, folder, **settings):
    arguments = DistillationArguments(folder, max_steps=1, logging_steps=1, use_cpu=True, disable_tqdm=True, **settings)
    student = BbcryForAudioClassification(BbcryConfig.from_preset("edge"))
    return DistillationTrainer(student, teacher, arguments, train_dataset=CLIPS, eval_dataset=CLIPS)


@pytest.mark.parametrize("name", TEACHERS)
def test_any_teacher_teaches_on_clips_of_any_length(name, tmp_path):
    make, frames = TEACHERS[name]
    trainer = trainer_for(make(), tmp_path, hard_label_weight=1.0)
    trainer.train()
    assert all(trainer.state.log_history[0][term] > 0 for term in ("prediction_loss", "hidden_loss", "label_loss"))
    assert trainer.predict(CLIPS).predictions.shape == (2, 3)
    assert trainer.teacher(torch.zeros(1, RATE))[1].shape[2] == frames


def test_a_teachers_labels_go_by_name_and_it_uses_its_own_feature_extractor(tmp_path):
    model, window = stock("hubert", **CONVOLUTIONS, **NAMES).eval(), tone(300, 1, 0)
    model.classifier.bias.data = torch.tensor([20.0, 0, 0])
    model.save_pretrained(tmp_path / "teacher")
    transformers.Wav2Vec2FeatureExtractor(sampling_rate=8000).save_pretrained(tmp_path / "teacher")
    trainer = trainer_for(tmp_path / "teacher", tmp_path, method="logits", learning_rate=0.01)
    assert trainer.teacher(torch.from_numpy(window)[None])[1].shape[2] == 24
    trainer.args.max_steps = 10
    trainer.train()
    assert trainer.predict(CLIPS).predictions.argmax(1).tolist() == [2, 2]  # the student's id for pain
    with pytest.raises(ValueError, match="are not the student's"):
        trainer_for(stock("hubert", **CONVOLUTIONS), tmp_path)
    assert Teacher(model).labels == LABELS


def test_train_takes_a_teacher_with_no_head_and_evaluate_takes_one_with(tone_corpus, tmp_path):
    model = stock("wavlm", **CONVOLUTIONS, id2label={0: "Hunger", 1: "Asphyxia"})
    model.wavlm.save_pretrained(tmp_path / "body")
    model.save_pretrained(tmp_path / "whole")
    changes = ["preset=edge", f"teacher.name={tmp_path / 'body'}", "stages.epochs=8", "stages.learning_rate=3e-3"]
    done = bbcry("train", tone_corpus, "--out", tmp_path / "run", *(f"--set={change}" for change in changes))
    assert "GB of disk" in done.stderr
    evidence = Checkpoint.open(tmp_path / "run/model").evidence
    assert min(evidence.teacher.reasons.accuracy.value, evidence.reasons.auc.value) > 0.8
    (results,) = json_lines(bbcry("evaluate", tone_corpus, "--model", tmp_path / "whole", "--json").stdout)
    assert (np.sum(results["reasons"]["confusion"]), results["reasons"]["proven"]) == (32, False)
    assert "background_probe" in results["reasons"]["controls"]
