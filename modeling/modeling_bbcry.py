"""Bbcry: scores 1 s windows of a clip, and pools them into one answer."""

import os
from dataclasses import dataclass
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel, Wav2Vec2FeatureExtractor
from transformers import initialization as init
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import ModelOutput, can_return_tuple, logging

from .configuration_bbcry import FORMAT_VERSION, NETWORK_SETTINGS, NO_CRY, SAMPLE_RATE, BbcryConfig
from .encoder import EncoderLayer
from .network import BbcryNetwork, Layers
from .pooling import pool_windows
from .windows import Timeline, cut_context, cut_windows, padded_stack, window_starts

WINDOWS_PER_PASS = 8  # bounds the memory that a long clip needs
CONTEXT_FADE = 1.5  # log-odds: a step at the range's ends would let rounding change a score
CONTEXT_SETTINGS = ("context_config", "context_range", "context_weight")
HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")

logger = logging.get_logger("transformers.bbcry")


@dataclass
class BbcryOutput(ModelOutput):
    """What [`BbcryModel`] returns. In a padded batch, frames past a clip's end are zero.

    Args:
        loss: Cross-entropy, if labels were given.
        logits: (batch, labels).
        last_hidden_state: (batch, frames, hidden_size). Frames are 20 ms apart, or 80 ms for the `edge` preset.
        pooler_output: One vector a clip: what the outputs are read from, averaged over the windows.
        hidden_states: The transformer's input, then each layer's output, shaped like `last_hidden_state`.
        attentions: Each layer's weights, (batch, heads, frames, frames).
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class BbcryForAudioClassification(PreTrainedModel):
    """Classifies 16 kHz mono audio of any length. Not a medical device.

    The softmax of the logits is each label's probability. With a `no_cry` label, its logit is the log-odds
    against a cry and the rest are the log-probabilities of the reasons, given a cry.
    """

    config_class = BbcryConfig
    config: BbcryConfig
    main_input_name = "input_values"
    input_modalities = "audio"
    _supports_sdpa = True
    returns_embeddings = False  # `Trainer` would hand them to `compute_metrics` along with the logits

    def __init__(self, config: BbcryConfig) -> None:
        super().__init__(config)
        self.network = BbcryNetwork(config, len(config.labels) - bool(config.detector_config))
        self.detector = BbcryNetwork(BbcryConfig(**config.detector_config), 1) if config.detector_config else None
        context = config.context_config if config.detects_cries else None
        self.context = BbcryNetwork(BbcryConfig(**context), 1) if context else None
        self.post_init()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As for any model, except that an output trained for one label is never passed off as another's.

        With other labels and `ignore_mismatched_sizes=True`, the outputs start afresh, even where their number fits.
        Without it, reasons may be renamed but not swapped, and `no_cry` must stay.
        """
        loaded = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        if pretrained_model_name_or_path is not None:
            model: Any = loaded[0] if isinstance(loaded, tuple) else loaded
            options = {name: kwargs[name] for name in HUB_OPTIONS if name in kwargs}
            stored = BbcryConfig.from_pretrained(pretrained_model_name_or_path, **options)
            model._relabel(stored.labels, afresh=kwargs.get("ignore_mismatched_sizes", False))
        return loaded

    @torch.no_grad()
    def _relabel(self, trained: list[str], afresh: bool) -> None:
        labels = self.config.labels
        if labels == trained:
            return
        keeps_detector = self.config.detects_cries and trained[0] == NO_CRY
        if not afresh:
            moved = any(new != old and new in trained for new, old in zip(labels, trained, strict=False))
            if moved or (not keeps_detector and NO_CRY in (labels[0], trained[0])):
                raise ValueError(
                    f"These weights were trained for {trained}, not {labels}. "
                    "Pass `ignore_mismatched_sizes=True` to start their outputs afresh."
                )
            return
        self.config.reason_thresholds = {}
        outputs = self.output_layers()
        kept_rows = int(keeps_detector and (len(outputs) > 1 or len(labels) == len(trained)))
        for layer in outputs:
            layer.weight[kept_rows:] = 0
            layer.bias[kept_rows:] = 0
            kept_rows = 0
        logger.warning(f"The outputs for {labels} are new, so this model needs training before it is used.")

    def freeze_feature_encoder(self) -> None:
        """Training then leaves the convolutions as they are."""
        for network in self.networks():
            network.front_end.requires_grad_(False)
            network.train(self.training)

    def freeze_base_model(self) -> None:
        """Training then changes only the heads."""
        self.freeze_feature_encoder()
        for network in self.networks():
            network.encoder.requires_grad_(False)

    def networks(self) -> list[BbcryNetwork]:
        return [network for network in (self.network, self.detector, self.context) if network is not None]

    def output_layers(self) -> list[nn.Linear]:
        """The last layers, whose rows in this order are `config.labels`."""
        layers = [self.detector.classifier] if self.detector else []
        layers.append(self.network.classifier)
        if self.network.reason_head is not None:
            layers.append(cast(nn.Linear, self.network.reason_head[-1]))
        return layers

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Conv1d) and module.bias is None:
            init.kaiming_normal_(module.weight)  # seven layers with no norm between them would fade out otherwise
        elif isinstance(module, nn.Linear | nn.Conv2d):
            init.kaiming_uniform_(
                module.weight, a=5**0.5
            )  # torch's default: a fixed 0.02 is too faint for narrow layers

    @can_return_tuple
    def forward(
        self,
        input_values: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> SequenceClassifierOutput | BbcryOutput:
        """
        Args:
            input_values: Waveforms, (batch, samples), at any level.
            attention_mask: 1 on real samples and 0 on padding, which then has no effect on the scores.
            labels: Label ids, (batch,), for a cross-entropy loss.
            output_hidden_states: Also return each layer's states. By default, as the config says.
            output_attentions: Also return each layer's attention weights. By default, as the config says.
        """
        wants_states = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        wants_attentions = self.config.output_attentions if output_attentions is None else output_attentions
        clips = unpadded(input_values, attention_mask)
        per_clip = [cut_windows(clip) for clip in clips]
        counts = [len(windows) for windows in per_clip]
        keeps_states = wants_states or wants_attentions or self.returns_embeddings
        window_logits, *kept = self._in_passes([window for windows in per_clip for window in windows], keeps_states)
        if self.context is not None:
            window_logits = self._in_context(clips, window_logits)

        logits = torch.stack([self.pool(clip_logits) for clip_logits in window_logits.split(counts)])
        logits = self.in_id_order(logits)
        found: dict[str, Any] = {"logits": logits}
        if labels is not None:
            found["loss"] = F.cross_entropy(logits, labels.reshape(-1).long())
        if keeps_states:
            embeddings, *states = kept
            timelines = [
                Timeline(len(clip), states[0].shape[1], self.network.front_end.frame_samples) for clip in clips
            ]

            def in_time(lay_out: Any, by_window: Tensor) -> Tensor:
                return padded_stack(list(map(lay_out, timelines, by_window.split(counts))))

            if wants_states:
                found["hidden_states"] = tuple(in_time(Timeline.states, layer) for layer in states)
            if wants_attentions:
                attended = map(EncoderLayer.attend, cast(Any, self.network.encoder.layers), states)
                found["attentions"] = tuple(in_time(Timeline.attention, weights) for weights, _ in attended)
            if self.returns_embeddings:
                found["last_hidden_state"] = in_time(Timeline.states, states[-1])
                found["pooler_output"] = torch.stack([vectors.mean(0) for vectors in embeddings.split(counts)])
        return BbcryOutput(**found) if self.returns_embeddings else SequenceClassifierOutput(**found)

    def _in_passes(self, windows: list[Tensor], keeps_states: bool) -> list[Tensor]:
        """The windows' logits and, if wanted, their embeddings and each layer's states."""
        step = len(windows) if self.training else WINDOWS_PER_PASS
        passes = []
        # A graph kept for every window would make a plain call on a long clip take gigabytes.
        with torch.set_grad_enabled(torch.is_grad_enabled() and step >= len(windows)):
            for start in range(0, len(windows), step):
                layers = self.run_windows(torch.stack(windows[start : start + step]))
                kept = [torch.cat(layers.summaries, 1), *layers.states] if keeps_states else []
                passes.append([layers.outputs, *kept])
        return [torch.cat(parts) for parts in zip(*passes, strict=True)]

    def _in_context(self, clips: list[Tensor], window_logits: Tensor) -> Tensor:
        """Revises the doubtful windows. A clip's first has nothing before it, and stays as it is."""
        places = [(clip, start) for clip in clips for start in window_starts(len(clip))]
        doubtful = [True] * len(places) if torch.compiler.is_exporting() else self._say(window_logits)[:, 0].tolist()
        rows = [row for row, (_, start) in enumerate(places) if start and doubtful[row]]
        step = len(places) if self.training else WINDOWS_PER_PASS // 2
        revised = window_logits.clone()
        with torch.set_grad_enabled(window_logits.requires_grad):
            for part in (rows[first : first + step] for first in range(0, len(rows), step)):
                contexts = torch.stack([cut_context(*places[row]) for row in part])
                revised[part] = self.reconsider(contexts, window_logits[part])
        return revised

    def reconsider(self, contexts: Tensor, window_logits: Tensor) -> Tensor:
        """Windows' logits, revised from the 4 s that end with each, (windows, 64000). Sure ones stay as they are."""
        against_cry = cast(BbcryNetwork, self.context)(contexts).outputs.float()
        revised = window_logits[:, :1] + self._say(window_logits) * (against_cry - window_logits[:, :1])
        return torch.cat([revised, window_logits[:, 1:]], dim=1)

    def _say(self, window_logits: Tensor) -> Tensor:
        """The context network's share in each window, (windows, 1)."""
        odds, (low, high) = -window_logits[:, :1].detach(), self.config.context_range
        return self.config.context_weight * (torch.minimum(odds - low, high - odds) / CONTEXT_FADE).clamp(0, 1)

    def run_windows(self, windows: Tensor | None, features: Tensor | None = None) -> Layers:
        """Every layer for 1 s windows, (windows, 16000). Its `outputs` are the logits of `config.labels`."""
        layers = self.network(windows, features)
        outputs, summaries = layers.outputs, layers.summaries
        if self.detector is not None:
            detected = self.detector(windows)
            outputs, summaries = torch.cat([detected.outputs, outputs], dim=1), summaries + detected.summaries
        return layers._replace(outputs=self.to_logits(outputs), summaries=summaries)

    def score_windows(self, windows: Tensor) -> Tensor:
        """(windows, 16000) to (windows, labels), with `no_cry` first wherever its id is."""
        return self.run_windows(windows).outputs

    def in_id_order(self, logits: Tensor) -> Tensor:
        """Columns in the order of `config.labels`, rearranged into that of `id2label`."""
        label_ids = self.config.label_ids
        return logits[:, [label_ids.index(number) for number in sorted(label_ids)]]

    def to_logits(self, outputs: Tensor) -> Tensor:
        """Normalises the reasons among themselves, so that doubt about why never lowers the odds of a cry."""
        outputs = outputs.float()
        if not self.config.detects_cries:
            return outputs.log_softmax(1)
        return torch.cat([outputs[:, :1], outputs[:, 1:].log_softmax(1)], dim=1)

    def pool(self, window_logits: Tensor) -> Tensor:
        """One clip's logits from those of its windows. A single window passes through unchanged."""
        if not self.config.detects_cries:
            return window_logits.mean(0).log_softmax(0)
        return pool_windows(window_logits, self.config.pooled_windows)

    def with_detector(self, source: "BbcryForAudioClassification") -> "BbcryForAudioClassification":
        """This model of cries alone, with `source`'s cry detector inside it and `no_cry` as its first label."""
        if self.config.detects_cries or not source.config.detects_cries:
            raise ValueError(f"Only the model that gives the detector may have the label {NO_CRY!r}, and it must.")
        labels = [NO_CRY, *self.config.labels]
        settings = {
            "id2label": dict(enumerate(labels)),
            "label2id": {label: index for index, label in enumerate(labels)},
            "detector_config": source.config.detector_config or source.config.settings(NETWORK_SETTINGS),
            "context_config": None,
            "cry_threshold": source.config.cry_threshold,
            "pooled_windows": source.config.pooled_windows,
            "license": source.config.license or self.config.license,
        }
        combined = self._with("detector", source.detector or source.network, settings)
        return combined if source.context is None else combined.with_context(source)

    def with_context(self, source: "BbcryForAudioClassification") -> "BbcryForAudioClassification":
        """This model with `source`'s context network or, if it has none, with `source`'s own network as one."""
        if source.context is None:
            return self._with("context", source.network, {"context_config": source.config.settings(NETWORK_SETTINGS)})
        return self._with("context", source.context, source.config.settings(CONTEXT_SETTINGS))

    def _with(self, name: str, network: BbcryNetwork, settings: dict[str, Any]) -> "BbcryForAudioClassification":
        """A copy that also holds `network`, less its outputs for reasons."""
        weights = {key: value for key, value in network.state_dict().items() if not key.startswith("reason_head.")}
        weights |= {key: weights[key][:1] for key in ("classifier.weight", "classifier.bias")}
        settings = self.config.to_diff_dict() | settings | {"format_version": FORMAT_VERSION}
        combined = type(self)(BbcryConfig(**settings))
        combined.load_state_dict(self.state_dict() | {f"{name}.{key}": value for key, value in weights.items()})
        return combined.eval()

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Also writes what `AutoModel` and `pipeline` need: the `auto_map` and the feature extractor."""
        self.config.auto_map = {
            "AutoConfig": "configuration_bbcry.BbcryConfig",
            "AutoModel": "modeling_bbcry.BbcryModel",
            "AutoModelForAudioClassification": "modeling_bbcry.BbcryForAudioClassification",
        }
        Wav2Vec2FeatureExtractor(
            sampling_rate=SAMPLE_RATE, do_normalize=False, return_attention_mask=True
        ).save_pretrained(save_directory)
        super().save_pretrained(save_directory, *args, **kwargs)


class BbcryModel(BbcryForAudioClassification):
    """What `AutoModel` loads: the same weights and logits, with `last_hidden_state` and `pooler_output` besides."""

    returns_embeddings = True


def unpadded(input_values: Tensor, attention_mask: Tensor | None) -> list[Tensor]:
    if input_values.ndim != 2 or input_values.is_complex():
        raise ValueError(f"input_values must be real and (batch, samples), not {tuple(input_values.shape)}.")
    clips = list(input_values if input_values.is_floating_point() else input_values.float())
    if torch.compiler.is_exporting():  # a graph can't depend on the values
        if attention_mask is not None:
            torch._assert_async(attention_mask.all(), "An exported Bbcry takes clips with no padding.")
        return clips
    if attention_mask is not None:
        clips = [clip if mask.all() else clip[mask.bool()] for clip, mask in zip(clips, attention_mask, strict=True)]
    if not all(len(clip) and clip.sum(dtype=torch.float32).isfinite() for clip in clips):
        raise ValueError("Every clip needs at least one sample, and no NaN or infinite ones.")
    return clips
