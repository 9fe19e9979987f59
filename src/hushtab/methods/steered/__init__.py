"""The default method: noisy Newton steps, steered by a small pretrained network."""
