"""In-context models behind one interface."""

from hushtab.backbones.interface import Backbone, Predictor, Tap, Trainable
from hushtab.backbones.registry import BACKBONES, load_backbone

__all__ = ["BACKBONES", "Backbone", "Predictor", "Tap", "Trainable", "load_backbone"]
