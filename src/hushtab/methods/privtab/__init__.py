"""PrivTab: a noisy attention summary of the table, from which a pretrained network predicts."""

from hushtab.errors import require

require("torch", "torch")

from hushtab.methods.privtab.scaled import ReleasedSummary  # noqa: E402

__all__ = ["ReleasedSummary"]
