"""Bbcry's configuration and its presets."""

from collections.abc import Sequence
from typing import Any

from transformers import PreTrainedConfig

FORMAT_VERSION = 2  # version 1 had no context network
NO_CRY = "no_cry"
SAMPLE_RATE = 16_000
WINDOW_SAMPLES = SAMPLE_RATE
HOP_SAMPLES = SAMPLE_RATE // 2
CONTEXT_SAMPLES = 4 * SAMPLE_RATE

PRESETS: dict[str, dict[str, Any]] = {
    "v1": {"num_hidden_layers": 8},
    "v2": {"num_hidden_layers": 6},
    "v3": {"num_hidden_layers": 4},
    "v4": {"num_hidden_layers": 2},
    "edge": {
        "front_end": "log_mel",
        "conv_dim": (16, 32, 32, 64, 64, 64),
        "conv_kernel": (3, 3, 3, 3, 3, 3),
        "conv_stride": (1, 2, 1, 2, 1, 1),
        "conv_band_stride": (2, 1, 2, 1, 2, 1),
        "max_frequency": 3700.0,
        "hidden_size": 96,
        "intermediate_size": 192,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_conv_pos_embeddings": 0,
        "classifier_proj_size": 64,
        "hidden_act": "relu",
        "dropout": 0.05,
    },
}

# All that shapes a network with one output: what `detector_config` and `context_config` hold.
NETWORK_SETTINGS = (
    "front_end",
    "conv_dim",
    "conv_kernel",
    "conv_stride",
    "conv_band_stride",
    "num_mel_bins",
    "max_frequency",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_conv_pos_embeddings",
    "num_conv_pos_embedding_groups",
    "classifier_proj_size",
    "hidden_act",
    "dropout",
)


class BbcryConfig(PreTrainedConfig):
    """Configuration of [`BbcryForAudioClassification`]. The defaults are the paper's v4.

    Args:
        front_end: `"waveform"` for wav2vec2's convolutions, or `"log_mel"` for 2-D ones over a spectrogram.
        conv_dim: Output channels of each convolution.
        conv_kernel: Kernel size of each convolution.
        conv_stride: Stride in time of each convolution.
        conv_band_stride: Stride in frequency of each convolution (log-mel only).
        num_mel_bins: Mel bands (log-mel only).
        reason_layer: Read the reasons from this convolution, counted from 1, and not from the transformer, which has
            nearly lost them once it has learned to detect cries (log-mel only).
        max_frequency: The model hears nothing above this, in Hz, so that a recording's bandwidth can't sway it.
        hidden_size: Width of the transformer.
        intermediate_size: Width of its feed-forward blocks.
        num_hidden_layers: Its number of layers.
        num_attention_heads: Attention heads in each layer.
        num_conv_pos_embeddings: Kernel size of wav2vec2's positional convolution; 0 leaves it out.
        num_conv_pos_embedding_groups: Groups of that convolution.
        classifier_proj_size: Width of the projector before the classifier.
        hidden_act: Activation of the feed-forward blocks.
        dropout: Dropout inside the transformer.
        pooled_windows: The cry log-odds of a clip of up to 10.5 s is the mean of this many of its highest windows.
        cry_threshold: The cry probability from which a clip counts as crying.
        reason_thresholds: The score that each reason needs before it is named.
        detector_config: Configuration of a second network that alone decides whether there is a cry.
        context_config: Configuration of a network that hears the 4 s ending with a doubtful window, and revises it.
        context_range: A window is doubtful if its log-odds of a cry lie between these.
        context_weight: The context network's share in the revised log-odds. It fades towards the range's ends.
        license: The Hub's name for a licence that the weights pass on to whatever is trained from them.
        format_version: Version of the stored checkpoint's layout.

    The label `no_cry` may stand anywhere. Every other label is a reason for crying.
    """

    model_type = "bbcry"

    def __init__(
        self,
        front_end: str = "waveform",
        conv_dim: Sequence[int] = (512,) * 7,
        conv_kernel: Sequence[int] = (10, 3, 3, 3, 3, 2, 2),
        conv_stride: Sequence[int] = (5, 2, 2, 2, 2, 2, 2),
        conv_band_stride: Sequence[int] = (),
        num_mel_bins: int = 64,
        reason_layer: int | None = None,
        max_frequency: float | None = None,
        hidden_size: int = 384,
        intermediate_size: int = 1536,
        num_hidden_layers: int = 2,
        num_attention_heads: int = 12,
        num_conv_pos_embeddings: int = 128,
        num_conv_pos_embedding_groups: int = 16,
        classifier_proj_size: int = 256,
        hidden_act: str = "gelu",
        dropout: float = 0.1,
        pooled_windows: int = 5,
        cry_threshold: float = 0.5,
        reason_thresholds: dict[str, float] | None = None,
        detector_config: dict[str, Any] | None = None,
        context_config: dict[str, Any] | None = None,
        context_range: Sequence[float] = (-4.0, 3.0),
        context_weight: float = 0.6,
        license: str | None = None,
        format_version: int = FORMAT_VERSION,
        **kwargs: Any,
    ) -> None:
        if format_version > FORMAT_VERSION:
            raise ValueError(f"This checkpoint has format {format_version}, which needs a newer Bbcry.")
        if front_end not in ("waveform", "log_mel"):
            raise ValueError(f"front_end must be 'waveform' or 'log_mel', not {front_end!r}.")
        self.front_end = front_end
        self.conv_dim = list(conv_dim)
        self.conv_kernel = list(conv_kernel)
        self.conv_stride = list(conv_stride)
        self.conv_band_stride = list(conv_band_stride)
        self.num_mel_bins = num_mel_bins
        self.reason_layer = reason_layer
        self.max_frequency = max_frequency
        self.hidden_size = hidden_size
        self.intermediate_size = intermediate_size
        self.num_hidden_layers = num_hidden_layers
        self.num_attention_heads = num_attention_heads
        self.num_conv_pos_embeddings = num_conv_pos_embeddings
        self.num_conv_pos_embedding_groups = num_conv_pos_embedding_groups
        self.classifier_proj_size = classifier_proj_size
        self.hidden_act = hidden_act
        self.dropout = dropout
        self.pooled_windows = pooled_windows
        self.cry_threshold = cry_threshold
        self.reason_thresholds = reason_thresholds or {}
        self.detector_config = detector_config
        self.context_config = context_config
        self.context_range = list(context_range)
        self.context_weight = context_weight
        self.license = license
        self.format_version = format_version
        super().__init__(**kwargs)
        if reason_layer and not (front_end == "log_mel" and 1 <= reason_layer <= len(conv_dim)):
            raise ValueError("reason_layer must name one of a log-mel front end's convolutions.")

    @classmethod
    def from_preset(cls, name: str, labels: Sequence[str] = (NO_CRY, "discomfort", "pain"), **overrides: Any) -> Any:
        """The configuration of `v1` to `v4` (the paper's Table 3) or `edge`, for these labels."""
        if name not in PRESETS:
            raise ValueError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
        names: dict[str, Any] = {
            "id2label": dict(enumerate(labels)),
            "label2id": {label: i for i, label in enumerate(labels)},
        }
        return cls(**(PRESETS[name] | names | overrides))

    def settings(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    @property
    def label_ids(self) -> list[int]:
        """The ids in the order of the model's own outputs, where `no_cry` comes first."""
        names = {int(number): label for number, label in (self.id2label or {}).items()}
        return sorted(names, key=lambda number: (names[number] != NO_CRY, number))

    @property
    def labels(self) -> list[str]:
        """In that order."""
        names = {int(number): str(label) for number, label in (self.id2label or {}).items()}
        return [names[number] for number in self.label_ids]

    @property
    def detects_cries(self) -> bool:
        return self.labels[:1] == [NO_CRY]
