"""Starts a teacher from a pretrained wav2vec2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import Wav2Vec2Config, Wav2Vec2Model
from transformers.utils import CONFIG_NAME, cached_file

from ..errors import CheckpointError
from ..modeling import BbcryConfig, BbcryForAudioClassification
from ..names import SHIPPED_MODELS
from ..runtime.backends import no_weight_bars
from ..runtime.checkpoint import checkpoint_path
from .store import file_hash, fingerprint

MODEL_FILES = (CONFIG_NAME, "*.safetensors", "pytorch_model*.bin")
UNUSED_WEIGHTS = {"masked_spec_embed"}
SHARED_SETTINGS = (
    "conv_dim",
    "conv_kernel",
    "conv_stride",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "num_conv_pos_embeddings",
    "num_conv_pos_embedding_groups",
    "hidden_act",
)


def load_teacher(
    name: str, labels: Sequence[str], layers: int | None = None, **changes: Any
) -> BbcryForAudioClassification:
    """wav2vec2's weights (its first `layers`, or all) under a new classifier, with the convolutions frozen.

    `changes` go to its config. As a Bbcry model, the teacher windows, pools, saves and is measured as its students are.
    """
    source = load_wav2vec2(name)
    settings = source.config
    if not has_base_layout(name):
        raise CheckpointError(f"the teacher {name!r} does not have wav2vec2-base's layout")
    config = BbcryConfig.from_preset(
        "v1",
        labels,
        num_hidden_layers=min(layers or settings.num_hidden_layers, settings.num_hidden_layers),
        **changes,
        **{key: getattr(settings, key) for key in SHARED_SETTINGS},
    )
    teacher = BbcryForAudioClassification(config)
    copy_weights(source, teacher)
    teacher.network.front_end.requires_grad_(False)
    return teacher


def has_base_layout(name: str) -> bool:
    """Whether the model can become a Bbcry teacher that is fine-tuned whole."""
    stored = stored_config(name)
    differs = (
        stored.get("do_stable_layer_norm") or stored.get("conv_bias") or stored.get("feat_extract_norm") == "layer"
    )
    return stored.get("model_type") == Wav2Vec2Config.model_type and not differs


def is_bbcry(name: str) -> bool:
    return stored_config(name).get("model_type") == BbcryConfig.model_type


def stored_config(name: str) -> dict[str, Any]:
    try:
        return Wav2Vec2Config.get_config_dict(checkpoint_path(name) if name in SHIPPED_MODELS else name)[0]
    except (OSError, ValueError) as error:
        raise unloadable(name, error) from error


def load_wav2vec2(name: str) -> Wav2Vec2Model:
    """transformers would fill whatever the checkpoint lacks with random weights, and carry on."""
    try:
        kind = Wav2Vec2Config.get_config_dict(name)[0].get("model_type")
        if kind != Wav2Vec2Config.model_type:
            raise CheckpointError(f"the teacher {name!r} must be a wav2vec2 model, and is of type {kind!r}")
        with no_weight_bars():
            loaded: Any = Wav2Vec2Model.from_pretrained(name, output_loading_info=True)
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise unloadable(name, error) from error
    source, report = loaded
    if missing := sorted(set(report["missing_keys"]) - UNUSED_WEIGHTS):
        raise CheckpointError(f"the teacher {name!r} lacks {len(missing)} of its weights, such as {missing[0]}")
    return source


def unloadable(name: str, error: Exception) -> CheckpointError:
    return CheckpointError(f"the teacher {name!r} can't be loaded: {str(error).splitlines()[0]}")


def teacher_identity(name: str) -> str:
    """Changes whenever the teacher's files do."""
    folder = Path(checkpoint_path(name) if name in SHIPPED_MODELS else name)
    if not folder.is_dir():
        try:
            return Path(str(cached_file(name, CONFIG_NAME))).parent.name  # the Hub's cache names it for its commit
        except (OSError, ValueError) as error:
            raise unloadable(name, error) from error
    files = [file for pattern in MODEL_FILES for file in sorted(folder.glob(pattern))]
    return fingerprint([file_hash(file) for file in files])


@torch.no_grad()
def copy_weights(source: Wav2Vec2Model, teacher: BbcryForAudioClassification) -> None:
    convs, encoder = source.feature_extractor.conv_layers, source.encoder
    parts = {f"front_end.convs.{index}": [layer.conv] for index, layer in enumerate(convs)} | {
        "front_end.norm": [convs[0].layer_norm],
        "encoder.feature_norm": [source.feature_projection.layer_norm],
        "encoder.projection": [source.feature_projection.projection],
        "encoder.position": [encoder.pos_conv_embed.conv],
        "encoder.input_norm": [encoder.layer_norm],
    }
    for index, layer in enumerate(encoder.layers[: teacher.config.num_hidden_layers]):
        attention, feed_forward = layer.get_submodule("attention"), layer.get_submodule("feed_forward")
        parts |= {
            f"encoder.layers.{index}.qkv": [attention.q_proj, attention.k_proj, attention.v_proj],
            f"encoder.layers.{index}.attention_out": [attention.out_proj],
            f"encoder.layers.{index}.attention_norm": [layer.layer_norm],
            f"encoder.layers.{index}.expand": [feed_forward.intermediate_dense],
            f"encoder.layers.{index}.contract": [feed_forward.output_dense],
            f"encoder.layers.{index}.output_norm": [layer.final_layer_norm],
        }
    for target, modules in parts.items():
        for name, parameter in teacher.network.get_submodule(target).named_parameters():
            parameter.copy_(torch.cat([getattr(module, name) for module in modules]))
