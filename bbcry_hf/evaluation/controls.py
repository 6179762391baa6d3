"""Simple probes that show what a corpus gives away without any understanding of cries."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import librosa
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..audio import SAMPLE_RATE, WINDOW_SAMPLES, Samples
from ..corpora import Clip, fold_splits
from ..corpora.corpus import load_clips

FOLDS = 5
FFT_SAMPLES, HOP_SAMPLES, MEL_BANDS, MFCCS = 512, 160, 40, 20
FRAMES_PER_SECOND = SAMPLE_RATE // HOP_SAMPLES
BACKGROUND_SHARE = 0.05
MEL_FILTERS = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=FFT_SAMPLES, n_mels=MEL_BANDS)


def log_mel(audio: Samples) -> np.ndarray:
    """(bands, frames) in dB below the clip's peak, and at least a second long."""
    audio = np.pad(audio, (0, max(WINDOW_SAMPLES - len(audio), 0)))
    power = np.abs(librosa.stft(audio, n_fft=FFT_SAMPLES, hop_length=HOP_SAMPLES)) ** 2
    return librosa.power_to_db(MEL_FILTERS @ power, ref=np.max, top_db=None)


def seconds_of(spectrogram: np.ndarray) -> np.ndarray:
    """Consecutive seconds, (seconds, bands, frames)."""
    count = spectrogram.shape[1] // FRAMES_PER_SECOND
    return np.stack(np.split(spectrogram[:, : count * FRAMES_PER_SECOND], count, axis=1))


def mfcc(spectrogram: np.ndarray) -> np.ndarray:
    return librosa.feature.mfcc(S=spectrogram, n_mfcc=MFCCS)


def mfcc_summary(seconds: np.ndarray) -> np.ndarray:
    coefficients = mfcc(seconds)
    return np.concatenate([coefficients.mean(2), coefficients.std(2)], axis=1)


def background(spectrogram: np.ndarray) -> np.ndarray:
    """The mean spectrum of the quietest frames, (1, bands): the room and the microphone, between cries."""
    quietest = np.argsort((10 ** (spectrogram / 10)).sum(0))[: max(int(BACKGROUND_SHARE * spectrogram.shape[1]), 1)]
    spectrum = spectrogram[:, quietest].mean(1)
    return (spectrum - spectrum.mean())[None]


@dataclass(frozen=True)
class Controls:
    """Out-of-fold probabilities for each clip, (clips, labels)."""

    grouped_probe: np.ndarray
    random_probe: np.ndarray
    background_probe: np.ndarray


def run_controls(clips: Sequence[Clip], labels: list[str]) -> Controls:
    targets = np.array([labels.index(clip.label) for clip in clips])
    summaries, backgrounds = [], []
    for audio in load_clips(clips):
        spectrogram = log_mel(audio)
        summaries.append(mfcc_summary(seconds_of(spectrogram)))
        backgrounds.append(background(spectrogram))
    clip_folds = np.zeros(len(clips), int)
    for fold, split in enumerate(fold_splits(clips, FOLDS, 0.0, seed=0)):
        clip_folds[split.test] = fold
    owners = np.repeat(np.arange(len(clips)), [len(summary) for summary in summaries])
    seconds = np.concatenate(summaries)
    random_folds = np.random.default_rng(0).permutation(len(owners)) % FOLDS
    return Controls(
        probe(seconds, owners, targets, clip_folds[owners], len(labels)),
        probe(seconds, owners, targets, random_folds, len(labels)),
        probe(np.concatenate(backgrounds), np.arange(len(clips)), targets, clip_folds, len(labels)),
    )


def probe(features: np.ndarray, owners: np.ndarray, targets: np.ndarray, folds: np.ndarray, labels: int) -> np.ndarray:
    """A cross-validated logistic regression on rows of features, averaged over the rows that each clip owns."""
    row_targets = targets[owners]
    if any(len(np.unique(row_targets[folds != fold])) < 2 for fold in np.unique(folds)):  # too few groups to learn from
        return np.full((len(targets), labels), 1 / labels)
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
    probabilities = np.zeros((len(features), labels))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a fold may lack a rare label
        probabilities[:, np.unique(targets)] = cross_val_predict(
            model, features, row_targets, cv=PredefinedSplit(folds), method="predict_proba"
        )
    return mean_by_owner(probabilities, owners)


def mean_by_owner(rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(owners, values) for values in rows.T], axis=1) / np.bincount(owners)[:, None]
