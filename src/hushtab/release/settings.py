"""A method's stored settings, in a reader's words. It needs none of the method's dependencies."""

from collections.abc import Iterator, Mapping
from typing import Any

_DEEPEST = 3  # the file is untrusted
_UNSHOWN = {"version", "rows", "config"}  # a format's number, a count shown elsewhere, a network's shape
_LABELS = {
    "main_effects": "effects of one column",
    "products": "products of two columns' features",
    "residual_histograms": "residual histograms",
    "fourier_features": "Fourier features",
    "name": "backbone",
    "sha256": "SHA-256 of its weights",
    "alpha": "share of the budget for drawing queries",
    "calibration_share": "share of the budget for calibration",
    "seats": "most rows for one teacher",
    "max_queries": "most queries asked",
    "max_answers": "most queries answered",
    "answered": "queries answered",
    "threshold": "threshold on the top vote count",
    "sigma": "noise on each vote count (standard deviation)",
    "features": "most features",
    "checkpoint_sha256": "SHA-256 of the checkpoint",
    "embedded": "weights are in the release",
}


def setting_lines(settings: Mapping[str, Any], depth: int = 1) -> Iterator[tuple[str, str]]:
    """Each setting's label and value. One that has no label here is shown under its own key."""
    for key, value in settings.items():
        if key in _UNSHOWN:
            continue
        if isinstance(value, Mapping) and depth < _DEEPEST:
            yield from setting_lines(value, depth + 1)
        elif isinstance(value, bool | int | float | str):
            yield _LABELS.get(key, key.replace("_", " ")), _text(value)


def _text(value: bool | int | float | str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,.4g}" if isinstance(value, float) else str(value)
