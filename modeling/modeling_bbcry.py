"""Bbcry: scores 1 s windows of a clip, and pools them into one answer."""

import os
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel, Wav2Vec2FeatureExtractor
from transformers import initialization as init
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple, logging

from .configuration_bbcry import HOP_SAMPLES, NO_CRY, SAMPLE_RATE, WINDOW_SAMPLES, BbcryConfig
from .encoder import Encoder
from .front_ends import LogMelFrontEnd, WaveformFrontEnd
from .pooling import pool_windows

WINDOWS_PER_PASS = 8  # bounds the memory that a long clip needs
HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")

logger = logging.get_logger("transformers.bbcry")


class BbcryNetwork(nn.Module):
    """Front end, transformer and classifier for one window."""

    def __init__(self, config: BbcryConfig, outputs: int) -> None:
        super().__init__()
        self.front_end = WaveformFrontEnd(config) if config.front_end == "waveform" else LogMelFrontEnd(config)
        self.encoder = Encoder(config, self.front_end.size)
        self.projector = nn.Linear(config.hidden_size, config.classifier_proj_size)
        self.reason_layer, self.reason_head = config.reason_layer, None
        if config.reason_layer:
            size = cast(LogMelFrontEnd, self.front_end).sizes[config.reason_layer - 1]
            self.reason_head = nn.Sequential(nn.BatchNorm1d(size, eps=1e-3), nn.Linear(size, outputs - 1))
        self.classifier = nn.Linear(config.classifier_proj_size, 1 if config.reason_layer else outputs)

    def forward(self, windows: Tensor) -> Tensor:
        return self.run(windows)[2]

    def run(self, windows: Tensor | None, features: Tensor | None = None) -> tuple[Tensor, list[Tensor], Tensor]:
        """The front end's features (unless they are given), the encoder's hidden states, and the raw outputs."""
        reasons = []
        if self.reason_head is not None and self.reason_layer and windows is not None:
            layers = cast(LogMelFrontEnd, self.front_end).each_layer(windows)
            features, reasons = layers[-1], [self.reason_head(layers[self.reason_layer - 1].mean(1))]
        elif features is None:
            features = self.front_end(windows)
        states = self.encoder(features)
        return features, states, torch.cat([self.classifier(self.projector(states[-1].mean(1))), *reasons], dim=1)


class BbcryForAudioClassification(PreTrainedModel):
    """Classifies 16 kHz mono audio of any length. Not a medical device.

    The softmax of the logits is each label's probability. With a `no_cry` label, the first logit is the log-odds
    against a cry and the rest are the log-probabilities of the reasons, given a cry.
    """

    config_class = BbcryConfig
    config: BbcryConfig
    main_input_name = "input_values"
    input_modalities = "audio"

    def __init__(self, config: BbcryConfig) -> None:
        super().__init__(config)
        config.check_labels()  # `from_pretrained` sets new ones after the config has checked its own
        self.network = BbcryNetwork(config, len(config.labels) - bool(config.detector_config))
        self.detector = BbcryNetwork(BbcryConfig(**config.detector_config), 1) if config.detector_config else None
        self.post_init()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As for any model, except that an output trained for one label is never passed off as another's.

        With other labels and `ignore_mismatched_sizes=True`, the outputs start afresh, even where their number fits.
        Without it, reasons may be renamed, but no label may move, and `no_cry` must stay.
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
        outputs = self.output_layers()
        kept_rows = int(keeps_detector and (len(outputs) > 1 or len(labels) == len(trained)))
        for layer in outputs:
            layer.weight[kept_rows:] = 0
            layer.bias[kept_rows:] = 0
            kept_rows = 0
        logger.warning(f"The outputs for {labels} are new, so this model needs training before it is used.")

    def output_layers(self) -> list[nn.Linear]:
        """The last layers, whose rows in this order are the labels."""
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
    ) -> SequenceClassifierOutput:
        """
        Args:
            input_values: Waveforms, (batch, samples), at any level.
            attention_mask: 1 on real samples and 0 on padding, which then has no effect on the scores.
            labels: Label ids, (batch,), for a cross-entropy loss.
            output_hidden_states: Also return each layer's states, (batch, frames, hidden_size), averaged over windows.
        """
        if input_values.ndim != 2 or input_values.is_complex():
            raise ValueError(f"input_values must be real and (batch, samples), not {tuple(input_values.shape)}.")
        clips = list(input_values if input_values.is_floating_point() else input_values.float())
        if attention_mask is not None:
            clips = [
                clip if mask.all() else clip[mask.bool()] for clip, mask in zip(clips, attention_mask, strict=True)
            ]
        if not all(len(clip) and clip.sum().isfinite() for clip in clips):
            raise ValueError("Every clip needs at least one sample, and no NaN or infinite ones.")
        per_clip = [cut_windows(clip) for clip in clips]
        windows = [window for clip_windows in per_clip for window in clip_windows]
        counts = [len(clip_windows) for clip_windows in per_clip]

        step = len(windows) if self.training else WINDOWS_PER_PASS
        passes = [windows[start : start + step] for start in range(0, len(windows), step)]
        # A graph kept for every window would make a plain call on a long clip take gigabytes.
        with torch.set_grad_enabled(torch.is_grad_enabled() and (self.training or len(passes) == 1)):
            window_logits = torch.cat([self.score_windows(torch.stack(batch)) for batch in passes])
            hidden_states = self._mean_hidden_states(per_clip) if output_hidden_states else None
        logits = torch.stack([self.pool(clip_logits) for clip_logits in window_logits.split(counts)])
        loss = None if labels is None else F.cross_entropy(logits, labels)
        return SequenceClassifierOutput(loss=loss, logits=logits, hidden_states=hidden_states)

    def _mean_hidden_states(self, per_clip: list[list[Tensor]]) -> tuple[Tensor, ...]:
        def layers(window: Tensor) -> Tensor:
            return torch.stack(self.network.run(window[None])[1])

        return torch.cat([sum(map(layers, clip[1:]), layers(clip[0])) / len(clip) for clip in per_clip], 1).unbind()

    def score_windows(self, windows: Tensor) -> Tensor:
        """Logits of 1 s windows: (windows, 16000) to (windows, labels)."""
        outputs = self.network(windows)
        if self.detector is not None:
            outputs = torch.cat([self.detector(windows), outputs], dim=1)
        return self.to_logits(outputs)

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
        settings: dict[str, Any] = self.config.to_diff_dict() | {
            "id2label": dict(enumerate(labels)),
            "label2id": {label: index for index, label in enumerate(labels)},
            "detector_config": source.config.detector_config or source.config.to_diff_dict() | {"reason_layer": None},
            "cry_threshold": source.config.cry_threshold,
            "pooled_windows": source.config.pooled_windows,
        }
        weights = (source.detector or source.network).state_dict()
        weights = {key: value for key, value in weights.items() if not key.startswith("reason_head.")}
        weights |= {key: weights[key][:1] for key in ("classifier.weight", "classifier.bias")}
        combined = type(self)(BbcryConfig(**settings))
        combined.load_state_dict(self.state_dict() | {f"detector.{key}": value for key, value in weights.items()})
        return combined.eval()

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Also writes what `AutoModel` and `pipeline` need: the `auto_map` and the feature extractor."""
        model = f"modeling_bbcry.{type(self).__name__}"
        self.config.auto_map = {
            "AutoConfig": "configuration_bbcry.BbcryConfig",
            "AutoModel": model,
            "AutoModelForAudioClassification": model,
        }
        Wav2Vec2FeatureExtractor(
            sampling_rate=SAMPLE_RATE, do_normalize=False, return_attention_mask=True
        ).save_pretrained(save_directory)
        super().save_pretrained(save_directory, *args, **kwargs)


def cut_windows(clip: Tensor) -> list[Tensor]:
    """Views of 1 s every 0.5 s, and one more that ends with the clip. A shorter clip is padded with its mean."""
    if len(clip) < WINDOW_SAMPLES:
        return [torch.cat([clip, clip.mean().expand(WINDOW_SAMPLES - len(clip))])]
    last = len(clip) - WINDOW_SAMPLES
    return [clip[start : start + WINDOW_SAMPLES] for start in (*range(0, last, HOP_SAMPLES), last)]
