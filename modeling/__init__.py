"""The transformers model. Importing this package registers it with the Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForAudioClassification

from .configuration_bbcry import BbcryConfig
from .modeling_bbcry import BbcryForAudioClassification, BbcryModel

__all__ = ["BbcryConfig", "BbcryForAudioClassification", "BbcryModel"]

AutoConfig.register(BbcryConfig.model_type, BbcryConfig, exist_ok=True)
AutoModel.register(BbcryConfig, BbcryModel, exist_ok=True)
AutoModelForAudioClassification.register(BbcryConfig, BbcryForAudioClassification, exist_ok=True)
BbcryConfig.register_for_auto_class()
BbcryForAudioClassification.register_for_auto_class("AutoModelForAudioClassification")
BbcryModel.register_for_auto_class("AutoModel")
