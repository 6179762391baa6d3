"""One resumable call of the trainer, from a recipe's schedule."""

import json
import math
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from datasets import Dataset
from transformers import ProgressCallback, TrainerCallback
from transformers.trainer import TRAINER_STATE_NAME

from ..audio import CONTEXT_SAMPLES, WINDOW_SAMPLES
from ..errors import BbcryError
from ..modeling import BbcryForAudioClassification
from ..runtime.batch import FORKS, usable_cores
from .any_teacher import Teacher
from .muon import Muon
from .recipe import ContextStage, Schedule, Stage, TeacherSettings
from .trainer import DistillationArguments, DistillationTrainer
from .validation import window_metrics

SAVES_PER_RUN, MIN_STEPS_BETWEEN_SAVES = 20, 25
WARMUP = 0.04
MAX_LOADER_WORKERS = 8
LOG_NAME = "log.json"
SHOWN_FIGURES = {"loss": "loss", "eval_macro_f1": "validation macro-F1"}
DISTILLATION_SETTINGS = {"method", "temperature", "hidden_weight", "hard_label_weight", "kind_weight"}


class OneGpuArguments(DistillationArguments):
    """Without `accelerate launch`, `Trainer` would spread over every GPU, and multiply the recipe's batch."""

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)


class StepTimer(TrainerCallback):
    """The time between updates, which leaves out validation and saving if taken at the median."""

    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.ends.append(time.perf_counter())

    def median_s(self) -> float:
        return float(np.median(np.diff(self.ends))) if len(self.ends) > 1 else 0.0


class OneBar(ProgressCallback):
    """Shows the latest figures beside the bar, where the stock one prints every log entry. `log.json` has them all."""

    def __init__(self) -> None:
        super().__init__()
        self.latest: dict[str, float] = {}

    def on_prediction_step(self, *_: Any, **__: Any) -> None:
        pass

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        self.latest |= {shown: logs[name] for name, shown in SHOWN_FIGURES.items() if name in logs}
        if self.training_bar is not None:
            self.training_bar.set_postfix(self.latest, refresh=False)


class SaveBetweenEpochs(TrainerCallback):
    """An epoch may be the whole run, so an interrupted one must not start again."""

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_save |= state.global_step % max(state.max_steps // SAVES_PER_RUN, MIN_STEPS_BETWEEN_SAVES) == 0


def fit(
    model: BbcryForAudioClassification,
    teacher: Teacher | None,
    schedule: Schedule,
    train: Dataset,
    validation: Dataset | None,
    folder: Path,
    seed: int,
    precision: torch.dtype | None,
    kinds: int = 0,
) -> None:
    """Trains, from the last whole checkpoint if there is one. `folder` appears only when the work is finished."""
    state = PartialState()
    per_device, uneven = divmod(schedule.batch_size, state.num_processes * schedule.accumulation)
    if uneven:
        raise BbcryError(f"batch_size {schedule.batch_size} must be a multiple of the processes times `accumulation`")
    work = folder.with_name(f"{folder.name}.unfinished")
    steps_per_epoch = math.ceil(len(train) / schedule.batch_size)
    keep_best = schedule.keep_best and validation is not None
    distillation: dict[str, Any] = {"method": "none"} | schedule.model_dump(include=DISTILLATION_SETTINGS)
    workers = loader_workers(state.device)
    args = OneGpuArguments(
        output_dir=str(work),
        num_train_epochs=schedule.epochs,
        per_device_train_batch_size=per_device,
        per_device_eval_batch_size=per_device,
        gradient_accumulation_steps=schedule.accumulation,
        learning_rate=schedule.learning_rate,
        weight_decay=schedule.weight_decay,
        lr_scheduler_type=schedule.scheduler,
        warmup_steps=0 if schedule.scheduler == "constant" else WARMUP,
        eval_strategy="no" if validation is None else "epoch",
        save_strategy="epoch",
        save_total_limit=2,
        load_best_model_at_end=keep_best,
        metric_for_best_model="macro_f1" if keep_best else None,
        logging_steps=max(steps_per_epoch * schedule.epochs // SAVES_PER_RUN, 1),
        use_cpu=state.device.type == "cpu",
        bf16=precision == torch.bfloat16,
        fp16=precision == torch.float16,
        dataloader_pin_memory=state.device.type == "cuda",
        dataloader_num_workers=workers,
        dataloader_multiprocessing_context="fork" if workers else None,
        ddp_find_unused_parameters=False,
        seed=seed,
        report_to="none",
        disable_tqdm=False,
        num_kinds=kinds,
        window_samples=CONTEXT_SAMPLES if isinstance(schedule, ContextStage) else WINDOW_SAMPLES,
        **distillation,
    )
    timer = StepTimer()
    trainer = DistillationTrainer(
        model,
        teacher,
        args,
        train_dataset=train,
        eval_dataset=validation,
        compute_metrics=window_metrics,
        callbacks=[SaveBetweenEpochs(), timer],
    )
    trainer.remove_callback(ProgressCallback)
    trainer.add_callback(OneBar())
    trainer.optimizer = own_optimizer(trainer, schedule, precision)
    trainer.train(resume_from_checkpoint=last_whole_checkpoint(work))
    if state.is_main_process:
        trainer.save_model(str(work / "model"))
        log = {
            "history": trainer.state.log_history,
            "layer_weights": mean_layer_weights(trainer, train),
            "epoch_s": timer.median_s() * steps_per_epoch,
        }
        (work / "model" / LOG_NAME).write_text(json.dumps(log))
        (work / "model").rename(folder)
        shutil.rmtree(work)
    state.wait_for_everyone()


def loader_workers(device: torch.device) -> int:
    """A GPU needs feeding from several cores. Only forked workers share the mapped audio; others would copy it all."""
    return min(usable_cores(), MAX_LOADER_WORKERS) if device.type == "cuda" and FORKS else 0


def own_optimizer(
    trainer: DistillationTrainer, schedule: Schedule, precision: torch.dtype | None
) -> torch.optim.Optimizer | None:
    """None where the trainer's own Adam serves."""
    if isinstance(schedule, Stage) and schedule.optimizer == "muon":
        dtype = torch.bfloat16 if precision == torch.bfloat16 else torch.float32
        return Muon(trainer.distiller, schedule.learning_rate, schedule.weight_decay, dtype)
    if isinstance(schedule, TeacherSettings) and schedule.head_learning_rate:
        network = trainer.student.network
        head = [*network.projector.parameters(), *network.classifier.parameters()]
        groups: list[dict[str, Any]] = [
            {"params": list(network.encoder.parameters())},
            {"params": head, "lr": schedule.head_learning_rate},
        ]
        return torch.optim.AdamW(groups, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    return None


def last_whole_checkpoint(folder: Path) -> str | None:
    """The trainer writes its state last, so a checkpoint without a whole one was cut short."""
    for checkpoint in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.rpartition("-")[2])):
        try:
            json.loads((checkpoint / TRAINER_STATE_NAME).read_bytes())
        except FileNotFoundError, json.JSONDecodeError:
            continue
        return str(checkpoint)
    return None


@torch.no_grad()
def mean_layer_weights(trainer: DistillationTrainer, train: Dataset) -> list[list[float]] | None:
    """How much each student layer draws on each teacher layer, over a sample of the training windows."""
    if trainer.heads is None:
        return None
    batch = train[list(range(0, len(train), max(len(train) // 32, 1)))]
    inputs = batch.get("features", batch.get("input_values")).to(trainer.args.device)
    features = inputs if "features" in batch else trainer.student.eval().network.front_end(inputs)
    return trainer.heads.layer_weights(features).mean(0).tolist()
