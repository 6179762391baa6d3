"""Checks that an export gives torch's answers."""

import numpy as np
from scipy.special import softmax

from ..audio import WINDOW_SAMPLES, Samples
from ..errors import BbcryError
from ..runtime.backends import Backend, TorchBackend
from ..runtime.checkpoint import Checkpoint
from ..runtime.classifier import Classifier
from ..runtime.evidence import ExportCheck
from ..runtime.timing import window_seconds

TOLERANCE = {"onnx-fp32": 0.002, "onnx-int8": 0.1, "torchscript": 0.002}
SILENCE = np.zeros(WINDOW_SAMPLES, np.float32)  # where a graph that lost a guard divides by zero


class DisagreementError(BbcryError):
    """An export's probabilities are too far from torch's."""


class Reference:
    """What torch makes of some clips."""

    def __init__(self, checkpoint: Checkpoint, waveforms: list[Samples]) -> None:
        self.checkpoint, self.waveforms = checkpoint, [*waveforms, SILENCE]
        backend = TorchBackend(checkpoint.folder, gpu=False)  # a GPU rounds its convolutions to TF32
        self.expected = self._probabilities(Classifier(checkpoint, backend))

    def check(self, backend: Backend, name: str, file: str, size: int) -> ExportCheck:
        classifier = Classifier(self.checkpoint, backend)
        found = self._probabilities(classifier)
        crying, expected_crying = (1 - rows[:-1, 0] >= classifier.threshold for rows in (found, self.expected))
        return ExportCheck(
            format=name,
            file=file,
            bytes=size,
            window_ms=1000 * window_seconds(classifier),
            clips=len(crying),
            same_verdict=float(np.mean(crying == expected_crying)),
            largest_difference=float(np.abs(found - self.expected).max()),
        )

    def _probabilities(self, classifier: Classifier) -> np.ndarray:
        return softmax([classifier.pool(classifier.score([waveform])) for waveform in self.waveforms], axis=1)


def require_agreement(checks: list[ExportCheck]) -> None:
    gaps = [
        f"{check.format} by {check.largest_difference:.3f} (limit {TOLERANCE[check.format]})"
        for check in checks
        if not check.largest_difference <= TOLERANCE[check.format]
    ]
    if gaps:
        raise DisagreementError(f"an export disagrees with torch, so none was written: {', '.join(gaps)}")
