"""Rooms, noise, microphones and codecs, for training and for robustness tests."""

from .augmenter import Augmentation, Augmenter
from .codecs import CODECS, through_codec

__all__ = ["CODECS", "Augmentation", "Augmenter", "through_codec"]
