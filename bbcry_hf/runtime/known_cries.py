"""Embeddings of real cries that a model carries, against which a home's marks are weighed."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from ..audio import Samples
from ..errors import CheckpointError
from ..files import write_bytes
from .checkpoint import CRIES_NAME, Checkpoint

FORMAT_VERSION = 1
STEPS = 6  # for each standard deviation, in storage
DEAD_UNIT_SPREAD = 0.1  # of the mean spread, so that a unit that cries never excite can't dominate


@dataclass(frozen=True)
class KnownCries:
    """Each cry's most cry-like windows, as heard across a room.

    Attributes:
        log_odds: (cries, windows).
        vectors: (cries, windows, size).
    """

    log_odds: Samples
    vectors: Samples

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        try:
            with np.load(checkpoint.folder / CRIES_NAME) as stored:
                if stored["format_version"] == FORMAT_VERSION and str(stored["digest"]) in checkpoint.digests:
                    return cls(stored["log_odds"], stored["steps"] * stored["step"] + stored["mean"])
        except (OSError, ValueError, KeyError, BadZipFile):
            pass
        raise CheckpointError(
            "this model carries no known cries, so nothing could show that teaching it is safe; "
            "a folder that `bbcry train` wrote has them"
        )

    def save(self, folder: Path, digest: str) -> None:
        mean, spread = self.mean_and_spread()
        steps = ((self.vectors - mean) / spread * STEPS).round().clip(-127, 127).astype(np.int8)
        content = io.BytesIO()
        np.savez_compressed(
            content,
            format_version=FORMAT_VERSION,
            digest=digest,
            log_odds=self.log_odds,
            steps=steps,
            step=spread / STEPS,
            mean=mean,
        )
        write_bytes(folder / CRIES_NAME, content.getvalue())

    def mean_and_spread(self) -> tuple[Samples, Samples]:
        spread = self.vectors.std((0, 1))
        return self.vectors.mean((0, 1)), spread + DEAD_UNIT_SPREAD * spread.mean() + np.float32(1e-9)
