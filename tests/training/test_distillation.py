import math
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file
from transformers import TrainerCallback

from bbcry_hf.modeling import BbcryConfig, BbcryForAudioClassification
from bbcry_hf.training import DistillationArguments, DistillationTrainer
from bbcry_hf.training.losses import hidden_loss, label_loss, prediction_loss, uniform_layer_weights
from bbcry_hf.training.muon import Muon, orthogonalised


def tiny_trainer(folder, callbacks=None, muon=False, **changes):
    def model(layers, size):
        config = BbcryConfig.from_preset(
            "v4",
            conv_dim=[16] * 7,
            conv_stride=[40, 2, 2, 2, 2, 2, 2],
            hidden_size=size,
            intermediate_size=16,
            num_attention_heads=2,
            num_hidden_layers=layers,
            num_conv_pos_embeddings=4,
            dropout=0.0,
        )
        return BbcryForAudioClassification(config)

    torch.manual_seed(0)
    audio = np.random.default_rng(0).normal(size=(16, 16_000)).astype("float32")
    data = Dataset.from_dict({"input_values": audio, "labels": np.arange(16) % 3})
    settings = {
        "per_device_train_batch_size": 8,
        "num_train_epochs": 3,
        "learning_rate": 1e-2,
        "save_steps": 3,
        "logging_steps": 1,
    }
    args = DistillationArguments(str(folder), use_cpu=True, disable_tqdm=True, **settings | changes)
    trainer = DistillationTrainer(model(2, 16), model(3, 32), args, train_dataset=data, callbacks=callbacks)
    if muon:
        trainer.optimizer = Muon(trainer.model, 1e-2, 0.1)
    return trainer


def test_hidden_loss_by_hand():
    student = torch.tensor([[[[1.0, 2.0]], [[0.0, 0.0]]]])
    teacher = torch.tensor([[[[0.0, 4.0]], [[4.0, 0.0]]]])
    # The mixes are (3, 1) and (2, 2), so the errors are (4 + 1) / 2 and (4 + 4) / 2.
    assert hidden_loss(student, teacher, torch.tensor([[[0.25, 0.75], [0.5, 0.5]]])) == pytest.approx(6.5)
    # Eq. 1 pairs the layers: (1 + 4) / 2 and (16 + 0) / 2.
    assert hidden_loss(student, teacher, uniform_layer_weights(2, 2)[None]) == pytest.approx(10.5)
    assert (uniform_layer_weights(8, 12).argmax(1) + 1).tolist() == [2, 3, 5, 6, 8, 9, 11, 12]


def test_prediction_loss_by_hand():
    # At t = 2 the teacher says (3/4, 1/4) and the student (1/3, 2/3).
    loss = prediction_loss(torch.tensor([[0, 2 * math.log(2)]]), torch.tensor([[2 * math.log(3), 0]]), 2.0)
    assert loss == pytest.approx(0.75 * math.log(3) + 0.25 * math.log(1.5))


def test_a_cry_of_unknown_reason_teaches_no_reason():
    model = BbcryForAudioClassification(BbcryConfig.from_preset("edge"))
    outputs = torch.tensor([[math.log(0.25), 3.0, -1.0]], requires_grad=True)
    loss = label_loss(model.to_logits(outputs), torch.tensor([[False, True, True]]))
    loss.backward()
    assert loss.item() == pytest.approx(-math.log(0.8))
    assert outputs.grad[0].tolist() == pytest.approx([0.2, 0, 0], abs=1e-6)
    assert label_loss(torch.tensor([[0.2, 0.5, 0.3]]).log(), torch.tensor([1])) == pytest.approx(math.log(2))


def test_w_and_the_head_learn_and_the_teacher_does_not(tmp_path):
    trainer = tiny_trainer(tmp_path)
    heads, teacher = ({k: v.clone() for k, v in part.state_dict().items()} for part in (trainer.heads, trainer.teacher))
    trainer.train()
    assert len(heads) == 3
    assert not any(torch.equal(value, heads[name]) for name, value in trainer.heads.state_dict().items())
    torch.testing.assert_close(trainer.teacher.state_dict(), teacher)
    first, last = trainer.state.log_history[0], trainer.state.log_history[-2]
    assert first["loss"] == pytest.approx(first["hidden_loss"] + first["prediction_loss"], rel=1e-3)  # Eq. 5
    assert last["hidden_loss"] < first["hidden_loss"]
    trainer.save_model(str(tmp_path / "student"))
    torch.testing.assert_close(
        BbcryForAudioClassification.from_pretrained(tmp_path / "student").state_dict(), trainer.student.state_dict()
    )


@pytest.mark.parametrize(
    ("changes", "terms"),
    [
        ({"method": "none"}, {"label_loss"}),
        ({"method": "logits"}, {"prediction_loss"}),
        ({"method": "normal", "hard_label_weight": 1.0}, {"prediction_loss", "hidden_loss", "label_loss"}),
    ],
)
def test_each_method_has_its_own_terms(changes, terms, tmp_path):
    trainer = tiny_trainer(tmp_path, max_steps=1, **changes)
    trainer.train()
    assert {key for key in trainer.state.log_history[0] if key.endswith("_loss")} == terms


@pytest.mark.parametrize("muon", [False, True])
def test_a_stopped_run_resumes_to_the_same_result(muon, tmp_path):
    class Crash(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if state.global_step == 5:
                raise KeyboardInterrupt

    whole, resumed = tiny_trainer(tmp_path / "whole", muon=muon), tiny_trainer(tmp_path / "cut", muon=muon)
    whole.train()
    with pytest.raises(KeyboardInterrupt):
        tiny_trainer(tmp_path / "cut", [Crash()], muon).train()
    resumed.train(resume_from_checkpoint=True)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict())


# Plain SGD without clipping, because Adam and clipping would both hide a wrongly scaled gradient.
SGD = {"optim": "sgd", "max_grad_norm": 0.0, "learning_rate": 0.1}


def test_two_processes_and_accumulation_match_one(tmp_path, launch):
    one = tiny_trainer(tmp_path / "one", **SGD)
    one.train()
    accumulated = tiny_trainer(
        tmp_path / "accumulated", per_device_train_batch_size=4, gradient_accumulation_steps=2, **SGD
    )
    accumulated.train()
    torch.testing.assert_close(accumulated.model.state_dict(), one.model.state_dict(), atol=1e-4, rtol=0)
    launch(__file__, tmp_path)
    for steps in (1, 2):
        saved = tmp_path / f"two-{steps}" / "checkpoint-6"
        torch.testing.assert_close(
            load_file(saved / "model.safetensors"), dict(one.student.state_dict()), atol=1e-4, rtol=0
        )
        torch.testing.assert_close(
            load_file(saved / "distillation.safetensors"), dict(one.heads.state_dict()), atol=1e-4, rtol=0
        )


def test_muon_evens_out_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalised(torch.randn(40, 12) * torch.logspace(0, 1.5, 12)))
    assert 0.6 < values.min() <= values.max() < 1.25


if __name__ == "__main__":
    for steps in (1, 2):
        folder = Path(sys.argv[1], f"two-{steps}")
        tiny_trainer(folder, per_device_train_batch_size=4 // steps, gradient_accumulation_steps=steps, **SGD).train()
    torch.distributed.barrier()  # a process that leaves while the other still saves may abort
    torch.distributed.destroy_process_group()
