"""The paper's Table 4 heads and Table 5 baselines. Each takes rows for single seconds, and gives probabilities."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

from ..evaluation.controls import mfcc, mfcc_summary

HEADS: dict[str, Callable[[int], object]] = {
    "MLP": lambda seed: MLPClassifier(max_iter=500, random_state=seed),
    "SVM": lambda seed: SVC(),
    "random forest": lambda seed: RandomForestClassifier(random_state=seed),
}
CNN_WIDTHS, CNN_BATCH, CNN_LEARNING_RATE = (16, 32, 64), 32, 1e-3


def head_probabilities(
    head: str, train: np.ndarray, targets: np.ndarray, test: np.ndarray, labels: int, seed: int
) -> np.ndarray:
    model = make_pipeline(StandardScaler(), HEADS[head](seed)).fit(train, targets)
    probabilities = np.zeros((len(test), labels))
    if hasattr(model, "predict_proba"):
        probabilities[:, model.classes_] = model.predict_proba(test)
    else:  # an SVM's margins rank well enough, and its own probabilities would be fitted across groups
        margins = model.decision_function(test)
        probabilities[:, model.classes_] = softmax(margins if margins.ndim == 2 else np.c_[-margins, margins], axis=1)
    return probabilities


def cnn_probabilities(
    train: np.ndarray, targets: np.ndarray, test: np.ndarray, labels: int, seed: int, epochs: int
) -> np.ndarray:
    torch.manual_seed(seed)
    mean, spread = train.mean((0, 2), keepdims=True), train.std((0, 2), keepdims=True) + 1e-6
    images, test_images = (torch.tensor((part - mean) / spread, dtype=torch.float32)[:, None] for part in (train, test))
    layers: list[nn.Module] = []
    for inputs, outputs in zip((1, *CNN_WIDTHS), CNN_WIDTHS, strict=False):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d((2, 1)), nn.Flatten(), nn.Linear(2 * CNN_WIDTHS[-1], labels))
    optimizer = torch.optim.Adam(network.parameters(), CNN_LEARNING_RATE)
    for _ in range(epochs):
        for batch in torch.randperm(len(images)).split(CNN_BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), torch.from_numpy(targets)[batch]).backward()
            optimizer.step()
    with torch.no_grad():
        return torch.cat([network.eval()(batch).softmax(1) for batch in test_images.split(CNN_BATCH)]).numpy()


def baseline_probabilities(
    train: np.ndarray, targets: np.ndarray, test: np.ndarray, labels: int, seed: int, epochs: int
) -> dict[str, np.ndarray]:
    """From log-mel spectrograms, (seconds, bands, frames)."""
    return {
        "MFCC + SVM": head_probabilities("SVM", mfcc_summary(train), targets, mfcc_summary(test), labels, seed),
        "MFCC + CNN": cnn_probabilities(mfcc(train), targets, mfcc(test), labels, seed, epochs),
        "mel + CNN": cnn_probabilities(train, targets, test, labels, seed, epochs),
    }
