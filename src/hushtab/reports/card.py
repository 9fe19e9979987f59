"""The privacy card: one offline page, made from a release alone, for the person who signs for it."""

import hashlib
import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtr

from hushtab.audit.bound import most_tpr
from hushtab.errors import InputError
from hushtab.outcomes.class_scores import ClassScore
from hushtab.outcomes.survival_scores import SurvivalScore
from hushtab.release.manifest import Manifest, Release
from hushtab.release.settings import setting_lines
from hushtab.release.summary import (
    figure_text,
    ledger_line,
    outcome_line,
    overlaps,
    rounded_up,
    score_line,
    size_line,
)
from hushtab.reports import card_charts
from hushtab.reports.card_effects import learned_effects, undrawn_columns
from hushtab.reports.card_forest import forest_of
from hushtab.reports.page import PALETTE, render_page

__all__ = ["render_card"]

_FALSE_ALARM_RATES = (0.001, 0.01, 0.1)
_MOST_COLUMNS, _MOST_PAIRS, _MOST_CALIBRATED = 60, 4, 9
_STAGES = {
    "discovery": "Finding the types, ranges and values that the schema left out",
    "counts": "Counting the records, and any classes",
    "outcome": "Measuring the outcome alone",
    "locating": "Finding where the numbers lie within their ranges",
    "histograms": "Measuring how common each value is",
    "scaling": "Measuring each column's mean and spread",
    "covariance": "Measuring how columns vary together",
    "correlations": "Measuring how columns vary together",
    "calibration": "Calibrating the predictions",
    "votes": "Labelling invented records by noisy votes",
    "model": "Fitting the model",
    "refining": "Adding fine detail, pairs and local patterns",
}


def render_card(release: Release, file: Path | None = None) -> str:
    """The page's HTML. Given the `file` that the release was read from, the page names it and its SHA-256."""
    manifest = release.manifest
    claim = manifest.guarantee
    best_guess, cap = _best_guess(claim.mu, claim.extra_delta), manifest.ledger and manifest.ledger.cap
    return render_page(
        "card.html",
        manifest=manifest,
        about=manifest.about,
        claim=claim,
        replacing=claim.adjacency == "replace-one",
        ledger_line=ledger_line,
        score_line=score_line,
        best_guess_at_cap=cap and _best_guess(cap.mu, cap.extra_delta),
        settings=list(setting_lines(manifest.settings)),
        schema=release.schema,
        unit="person" if claim.unit == "person" else "row",
        units="people" if claim.unit == "person" else "rows",
        rounded_up=rounded_up,
        figure_text=figure_text,
        size=size_line(manifest, "people" if claim.unit == "person" else "rows"),
        outcome=outcome_line(release.schema),
        ratio_of=release.model.outcome.ratio_of,
        file=file and {"name": file.name, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()},
        strength=_strength(manifest),
        concerns=_concerns(release),
        holds_public_rows=release.model.holds_public_rows,
        best_guess=best_guess,
        overlaps=[(n, held, _best_guess(held.mu, held.extra_delta)) for n, held in overlaps(manifest)],
        # Other values in a row known to be there are a removal and an addition away.
        best_guess_of_values=_best_guess(2 * claim.mu, 2 * claim.extra_delta),
        detections=[(r, _up(most_tpr(r, claim.mu) + claim.extra_delta, 4)) for r in _FALSE_ALARM_RATES],
        guesses_chart=card_charts.guesses_chart(round(100 * _up(best_guess, 2))),
        detection_chart=card_charts.detection_chart(claim),
        spending=[(_STAGES.get(stage, stage), share) for stage, share in manifest.spending.items()],
        figures=manifest.score and manifest.score.figures(),
        calibration=_calibration(manifest),
        learned=_learned(release),
    )


def _best_guess(mu: float, extra_delta: float) -> float:
    return _up(float(ndtr(mu / 2)) + extra_delta, 3)


def _up(share: float, decimals: int) -> float:
    return min(math.ceil(round(share * 10**decimals, 9)) / 10.0**decimals, 1.0)


def _strength(manifest: Manifest) -> tuple[str, str]:
    """A style and a heading. It goes by mu, since a large delta can make any epsilon look small."""
    claim = manifest.guarantee
    if claim.mu > 1.13 or claim.extra_delta > 1e-3:
        return "bad", "A weak guarantee"
    return ("warn", "A moderate guarantee") if claim.mu > 0.27 else ("good", "A strong guarantee")


def _concerns(release: Release) -> list[str]:
    manifest = release.manifest
    claim, concerns = manifest.guarantee, list(manifest.cautions)
    if claim.unit == "row":
        concerns.append("It protects each row. Someone with several rows is protected less.")
    if manifest.sites and not manifest.recorded:
        concerns.append(
            "Not every site charged a ledger, so nothing counts the other releases from its table."
        )
    elif not manifest.recorded:
        concerns.append("No ledger was charged, so nothing counts the other releases from this table.")
    if release.model.holds_public_rows:
        concerns.append("It holds rows of a second table, unprotected. Make sure that this table is public.")
    if claim.delta * manifest.rows > 1:
        concerns.append(f"Delta is above one over the number of {claim.unit}s. Policies often ask for less.")
    return concerns


def _calibration(manifest: Manifest) -> list[tuple[str, str]]:
    if isinstance(score := manifest.score, SurvivalScore):
        name = f"the event by time {score.horizon:,.4g}, in thirds of risk"
        return [(name, card_charts.calibration_chart(name, score.calibration))]
    points = score.calibration if isinstance(score, ClassScore) else []
    curves = [
        (str(name), curve)
        for label, name in enumerate(manifest.complete_schema.classes or ())
        if (curve := [point for point in points if point.label == label])
    ]
    return [(name, card_charts.calibration_chart(name, curve)) for name, curve in curves[:_MOST_CALIBRATED]]


def _learned(release: Release) -> dict[str, Any]:
    try:
        columns, pairs = learned_effects(release)
    except InputError as error:  # the release is pinned to a third party's weights, which are not here
        return {"obstacle": str(error)}
    shown, names = columns[:_MOST_COLUMNS], columns[0].names
    sizes = np.array([np.abs(effect.logits).max(axis=0) for effect in shown])  # [columns, curves]
    curves = np.sort(np.argsort(-sizes.max(axis=0), kind="stable")[: len(PALETTE)]).tolist()
    reach = float(np.sort(sizes.max(axis=1))[-3:][0])  # one scale for all but the two strongest
    main_pairs = [(pair, int(np.ptp(pair.logits, axis=(0, 1)).argmax())) for pair in pairs[:_MOST_PAIRS]]
    # A pair is coloured against the strongest effect of all, so that a slight one looks slight.
    deepest = max(float(np.abs(effect.logits).max()) for effect in [*shown, *pairs])
    return {
        "obstacle": None,
        "probed": release.model.additive is None,
        "legend": [(names[curve], colour) for curve, colour in zip(curves, PALETTE, strict=False)],
        "columns": [(e.axes[0].name, card_charts.column_chart(e, curves, reach)) for e in shown],
        "banded": columns[0].band is not None,
        "forest": forest_of(release) if release.model.additive else None,
        "undrawn": undrawn_columns(release),
        "left_out": len(columns) - len(shown),
        "pairs": [
            ([axis.name for axis in pair.axes], names[curve], card_charts.pair_chart(pair, curve, deepest))
            for pair, curve in main_pairs
        ],
    }
