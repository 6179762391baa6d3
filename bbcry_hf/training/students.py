"""The models that a student's stages start from."""

import copy
from typing import Any

import numpy as np
import torch
from transformers import set_seed

from ..audio import Samples
from ..errors import CorpusError
from ..modeling import BbcryConfig, BbcryForAudioClassification
from ..runtime.backends import load_torch_model
from .run import Run

OUTPUT_WEIGHTS = ("classifier.", "reason_head.")


def new_student(run: Run) -> BbcryForAudioClassification:
    """One that hears the waveform starts from the teacher's convolutions."""
    if run.start:
        return adapted_student(run, load_torch_model(run.start.folder))
    if run.initial:
        return continued_student(run, load_torch_model(run.initial.folder))
    if run.config.front_end != "waveform":
        set_seed(run.recipe.seed)
        return BbcryForAudioClassification(copy.deepcopy(run.config))  # saving changes a config, and ours is a key
    source = run.convolutions()
    shapes = {key: getattr(source.config, key) for key in ("conv_dim", "conv_kernel", "conv_stride")}
    set_seed(run.recipe.seed)
    model = BbcryForAudioClassification(BbcryConfig(**run.config.to_diff_dict() | shapes))
    model.network.front_end.load_state_dict(source.network.front_end.state_dict())
    return model


def continued_student(run: Run, source: BbcryForAudioClassification) -> BbcryForAudioClassification:
    model = BbcryForAudioClassification(copy.deepcopy(run.config))
    model.network.load_state_dict(source.network.state_dict())
    return model


@torch.no_grad()
def adapted_student(run: Run, source: BbcryForAudioClassification) -> BbcryForAudioClassification:
    """The source's network under new outputs, except that a detector's row stays."""
    set_seed(run.recipe.seed)
    model = BbcryForAudioClassification(copy.deepcopy(run.config))
    kept = {key: value for key, value in source.network.state_dict().items() if not key.startswith(OUTPUT_WEIGHTS)}
    model.network.load_state_dict(model.network.state_dict() | kept)
    if run.config.detects_cries:
        for new, old in zip(model.network.classifier.parameters(), source.network.classifier.parameters(), strict=True):
            new[0] = old[0]
    return model


def with_reason_head(model: BbcryForAudioClassification, layer: int) -> BbcryForAudioClassification:
    """The model's detector, frozen, under a new head for the reasons."""
    if not model.config.detects_cries or model.config.front_end != "log_mel":
        raise CorpusError("a stage with `reason_layer` needs a log-mel student and a corpus with no_cry clips")
    settings: dict[str, Any] = model.config.to_diff_dict() | {"reason_layer": layer}
    headed = BbcryForAudioClassification(BbcryConfig(**settings))
    weights = {key: value[:1] if ".classifier." in key else value for key, value in model.state_dict().items()}
    headed.load_state_dict(headed.state_dict() | weights)
    for name, parameter in headed.named_parameters():
        parameter.requires_grad_(".reason_head.1." in name)
    return headed


@torch.no_grad()
def cry_probabilities(model: BbcryForAudioClassification, windows: Samples) -> np.ndarray:
    logits = model.eval().score_windows(torch.from_numpy(windows).to(model.device))
    return (-logits[:, 0]).sigmoid().cpu().numpy()
