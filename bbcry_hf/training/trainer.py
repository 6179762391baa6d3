"""Knowledge distillation on the Hugging Face `Trainer`."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import Trainer, TrainingArguments, default_data_collator
from transformers.trainer_utils import HubStrategy
from transformers.utils import SAFE_WEIGHTS_NAME

from ..audio import WINDOW_SAMPLES
from ..modeling import BbcryForAudioClassification
from ..modeling.modeling_bbcry import unpadded
from ..modeling.windows import cut_windows
from .any_teacher import Teacher, load_classifier
from .losses import hidden_loss, label_loss, prediction_loss, uniform_layer_weights
from .recipe import METHODS

HEADS_NAME, KIND_CLASSIFIER_NAME = "distillation.safetensors", "kinds.safetensors"
WINDOWS_PER_CLIP = 8  # drawn afresh at each step, so that a long clip needs no more memory than a short one


@dataclass
class DistillationArguments(TrainingArguments):
    """`TrainingArguments`, and how the student learns. The defaults are the paper's Eq. 5.

    Args:
        method: `adaptive` (Eq. 2), `normal` (Eq. 1), `logits` (Eq. 4 alone) or `none` (labels alone).
        temperature: t in Eq. 4.
        hidden_weight: Weight of the hidden-state term.
        hard_label_weight: Weight of a loss on the true labels, beside the teacher's.
        kind_weight: Weight of a second head's loss, which names each window's kind of sound. Telling a cat from a
            siren teaches more about sounds than calling both `no_cry`. The head is dropped after training.
        num_kinds: How many kinds there are. Each example then has `kinds`, a number below this.
        window_samples: Examples of this length are heard whole. Others are cut into windows of 1 s.
    """

    method: str = "adaptive"
    temperature: float = 2.0
    hidden_weight: float = 1.0
    hard_label_weight: float = 0.0
    kind_weight: float = 0.0
    num_kinds: int = 0
    window_samples: int = WINDOW_SAMPLES
    remove_unused_columns: bool = False


class DistillationHeads(nn.Module):
    """What exists only in training: W, and the projection head that weights the teacher's layers."""

    def __init__(self, student: BbcryForAudioClassification, teacher: Teacher, adaptive: bool) -> None:
        super().__init__()
        self.shape = (student.config.num_hidden_layers, teacher.layers)
        self.w = nn.Linear(student.config.hidden_size, teacher.size, bias=False)
        self.projection_head = None
        if adaptive:
            self.projection_head = nn.Linear(student.network.front_end.size, self.shape[0] * self.shape[1])
            for parameter in self.projection_head.parameters():
                nn.init.zeros_(parameter)  # every teacher layer starts with an equal say

    def layer_weights(self, features: Tensor) -> Tensor:
        """a in Eq. 3, (batch, M, N), from the student's convolutional features."""
        if self.projection_head is None:
            return uniform_layer_weights(*self.shape).to(features.device).expand(len(features), -1, -1)
        summary = nn.functional.layer_norm(features.mean(1), features.shape[2:])
        return self.projection_head(summary).unflatten(1, self.shape).softmax(2)


class Distiller(nn.Module):
    """Everything that learns, in one module, so that it is optimised, synchronised and saved together."""

    def __init__(self, student: BbcryForAudioClassification, heads: DistillationHeads | None, kinds: int = 0) -> None:
        super().__init__()
        if student.context is not None:  # it has no part in scoring single windows
            student.context.requires_grad_(False)
        self.student = student
        self.heads = heads
        self.kind_classifier = nn.Linear(student.config.hidden_size, kinds) if kinds else None
        self.config = student.config  # the trainer reads it for the model card

    def forward(self, input_values: Tensor | None = None, features: Tensor | None = None) -> dict[str, Tensor]:
        features, states, logits = run_layers(self.student, input_values, features)
        outputs = {"logits": logits}
        if self.heads is not None:
            outputs["projected"] = self.heads.w(torch.stack(states, dim=1))
            outputs["layer_weights"] = self.heads.layer_weights(features)
        if self.kind_classifier is not None:
            outputs["kind_logits"] = self.kind_classifier(states[-1].mean(1))
        return outputs

    def training_heads(self) -> dict[str, nn.Module]:
        """What learns beside the student, by the name of the file that keeps it for resuming."""
        heads = {HEADS_NAME: self.heads, KIND_CLASSIFIER_NAME: self.kind_classifier}
        return {name: head for name, head in heads.items() if head is not None}


def run_layers(
    model: BbcryForAudioClassification, input_values: Tensor | None, features: Tensor | None = None
) -> tuple[Tensor, list[Tensor], Tensor]:
    """The front end's features (unless given), each transformer layer's output, and the logits."""
    layers = model.run_windows(input_values, features)
    return layers.features, layers.states[1:], layers.outputs


def as_teacher(teacher: Any, feature_extractor: Any, student: BbcryForAudioClassification) -> Teacher:
    """A ready `Teacher` is taken as it is, since its examples may carry logits of their own."""
    if isinstance(teacher, Teacher):
        return teacher
    if isinstance(teacher, str | os.PathLike):
        teacher, has_head = load_classifier(teacher)
        if not has_head:
            raise ValueError("The teacher has no trained classifier. Fine-tune it first, or give it to `bbcry train`.")
    ready = Teacher(teacher, feature_extractor)
    if ready.columns_for(student.config.labels) is None:
        raise ValueError(f"The teacher's labels, {ready.labels}, are not the student's, {student.config.labels}.")
    return ready


def collate(examples: Sequence[dict[str, Any]]) -> dict[str, Tensor]:
    """Clips of different lengths are padded, and get an `attention_mask`."""
    if "input_values" not in examples[0] or len({len(example["input_values"]) for example in examples}) == 1:
        return default_data_collator(list(examples))
    padded = ("input_values", "attention_mask")
    clips = [torch.as_tensor(example["input_values"], dtype=torch.float32) for example in examples]
    masks = [torch.as_tensor(each.get("attention_mask", [1] * len(each["input_values"]))) for each in examples]
    rest = default_data_collator([{key: each[key] for key in each if key not in padded} for each in examples])
    return rest | {key: nn.utils.rnn.pad_sequence(rows, True) for key, rows in zip(padded, (clips, masks), strict=True)}


def drawn_windows(inputs: dict[str, Tensor], window_samples: int) -> tuple[Tensor | None, list[int] | None]:
    """The batch's windows, and how many belong to each clip. None for that if each example is one window already."""
    clips, mask = inputs.get("input_values"), inputs.get("attention_mask")
    if clips is None or (clips.shape[1] == window_samples and mask is None):
        return clips, None
    per_clip = [cut_windows(clip) for clip in unpadded(clips, mask)]
    drawn = [[each[i] for i in torch.randperm(len(each))[:WINDOWS_PER_CLIP].sort().values] for each in per_clip]
    return torch.stack([window for each in drawn for window in each]), [len(each) for each in drawn]


class DistillationTrainer(Trainer):
    """Trains `model` to follow `teacher`. Checkpoints and `save_model` hold the student, ready for `from_pretrained`.

    Each example has `input_values`, a 16 kHz clip of any length, and `labels`, an id or a mask of the allowed ids. The
    teacher teaches on up to eight of a clip's 1 s windows, and the label holds for their pooled logits.
    For examples of one window, what is frozen may come precomputed: `features` (the student's front end, in place of
    `input_values`), and `teacher_logits` with `teacher_states` (in place of running the teacher).

    Args:
        model: The student. It must have no detector inside it yet.
        teacher: Any audio classifier with the student's labels, in any order, or its folder or Hub id. It stays as it
            is. By default none, which serves the method `none`, and `logits` if the examples carry `teacher_logits`.
        args: By default, `DistillationArguments()`: the paper's Eq. 5.
        teacher_feature_extractor: A stock teacher's. By default, the one saved with it.
        kwargs: As for `Trainer`, such as `train_dataset`, `eval_dataset` and `compute_metrics`.

    Raises:
        ValueError: The method is unknown or lacks its teacher, the labels differ, or the student has a detector.
        CheckpointError: A named teacher can't be loaded, or lacks weights.
    """

    loss_is_scaled_for_ga = False
    args: DistillationArguments

    def __init__(
        self,
        model: BbcryForAudioClassification,
        teacher: Any = None,
        args: DistillationArguments | None = None,
        teacher_feature_extractor: Any = None,
        **kwargs: Any,
    ) -> None:
        args = args or DistillationArguments()
        if args.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {args.method!r}.")
        if model.detector is not None:
            raise ValueError("Train the model first and add its detector afterwards.")
        if teacher is None and args.method in ("normal", "adaptive"):
            raise ValueError(f"Method {args.method!r} needs a teacher.")
        self.teacher = (
            None if teacher is None else as_teacher(teacher, teacher_feature_extractor, model).to(args.device)
        )
        heads = None
        if self.teacher is not None and args.method in ("normal", "adaptive"):
            heads = DistillationHeads(model, self.teacher, adaptive=args.method == "adaptive")
        args.label_names = ["labels"]
        kwargs.setdefault("data_collator", collate)
        self.student, self.heads = model, heads
        self._terms: dict[str, list[Tensor]] = defaultdict(list)
        self.distiller = Distiller(model, heads, args.num_kinds if args.kind_weight else 0)
        super().__init__(model=self.distiller, args=args, **kwargs)

    def compute_loss(  # type: ignore[override]
        self, model: nn.Module, inputs: dict[str, Tensor], return_outputs: bool = False, **_: Any
    ) -> Any:
        if model.training:
            terms, logits = self._training_terms(model, inputs)
            for name, term in terms.items():
                self._terms[name].append(term.detach())
        else:
            if "features" in inputs:
                logits = self.student.in_id_order(model(None, inputs["features"])["logits"])
            else:
                with self.accelerator.autocast():
                    logits = self.student(inputs["input_values"], inputs.get("attention_mask")).logits
            terms = {"label_loss": label_loss(logits, inputs["labels"])}
        loss = torch.stack(list(terms.values())).sum()
        return (loss, {"logits": logits}) if return_outputs else loss

    def _training_terms(self, model: nn.Module, inputs: dict[str, Tensor]) -> tuple[dict[str, Tensor], Tensor]:
        """Each term of the loss, and the clips' logits."""
        args, (windows, counts) = self.args, drawn_windows(inputs, self.args.window_samples)
        outputs, terms = model(windows, inputs.get("features")), {}
        if args.method != "none":
            teacher_logits, teacher_states = self._teacher_outputs(inputs, windows)
            terms["prediction_loss"] = prediction_loss(outputs["logits"], teacher_logits, args.temperature)
            if "projected" in outputs:
                with self.accelerator.autocast():
                    hidden = hidden_loss(outputs["projected"], teacher_states, outputs["layer_weights"])
                terms["hidden_loss"] = args.hidden_weight * hidden
        logits = (
            torch.stack(list(map(self.student.pool, outputs["logits"].split(counts)))) if counts else outputs["logits"]
        )
        logits = self.student.in_id_order(logits)
        if label_weight := 1.0 if args.method == "none" else args.hard_label_weight:
            terms["label_loss"] = label_weight * label_loss(logits, inputs["labels"])
        if "kind_logits" in outputs:
            kinds = inputs["kinds"].repeat_interleave(torch.tensor(counts or 1, device=logits.device))
            terms["kind_loss"] = args.kind_weight * F.cross_entropy(outputs["kind_logits"].float(), kinds)
        return terms, logits

    @torch.no_grad()
    def _teacher_outputs(self, inputs: dict[str, Tensor], windows: Tensor | None) -> tuple[Tensor, Any]:
        if "teacher_logits" in inputs:
            return inputs["teacher_logits"], inputs.get("teacher_states")
        if self.teacher is None:
            raise ValueError("Without a teacher, every example needs `teacher_logits`.")
        with self.accelerator.autocast():
            logits, states = self.teacher(windows)
        return logits[:, self.teacher.columns_for(self.student.config.labels)], states.float()

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            logs |= {name: torch.stack(values).mean().item() for name, values in self._terms.items()}
            self._terms.clear()
        super().log(logs, start_time)

    def _save(self, output_dir: str | None = None, state_dict: dict | None = None) -> None:
        folder = Path(output_dir or self.args.output_dir or ".")
        self.student.save_pretrained(folder)
        if folder.name.startswith("checkpoint-"):
            for name, head in self.distiller.training_heads().items():
                save_file(head.state_dict(), folder / name)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: nn.Module | None = None) -> None:
        self.student.load_state_dict(load_file(Path(resume_from_checkpoint, SAFE_WEIGHTS_NAME)))
        for name, head in self.distiller.training_heads().items():
            head.load_state_dict(load_file(Path(resume_from_checkpoint, name)))

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """The stock one also uploads a pickle of the arguments, with local paths in it."""
        if self.args.hub_strategy != HubStrategy.END:
            self.push_to_hub(commit_message=f"Training, step {self.state.global_step}")

    def _load_best_model(self) -> None:
        self._load_from_checkpoint(str(self.state.best_model_checkpoint))
