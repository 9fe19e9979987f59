"""Puts an edit of attention in front of a backbone that holds a context."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.audit.attacks.attention import watch
from hushtab.audit.defences.edits import DropWeights, EqualNeighbours, GroupKeys
from hushtab.audit.defences.settings import (
    AUTO,
    AttentionDefence,
    AttentionDropout,
    NeighbourKAnonymity,
    TargetedKAnonymity,
)
from hushtab.audit.roc import Roc
from hushtab.audit.splits import random_half
from hushtab.audit.targets.interface import Answers, Fitted
from hushtab.backbones.interface import Backbone, Predictor, Tap
from hushtab.errors import InputError
from hushtab.tables.layout import Layout

# A row's score moves in its last digits with the batch around it, and the least member must stay flagged.
_THRESHOLD_SLACK = 1e-4
_LEAKIEST_SHARE = 0.25  # of the layers


def defend(predictor: Predictor, x: Floats, y: Integers, defence: AttentionDefence, seed: int) -> Fitted:
    """`x` and `y` are the predictor's context."""
    if isinstance(defence, NeighbourKAnonymity):
        if defence.k >= len(y):
            raise InputError(
                f"k is {defence.k}, so every query would attend alike to all {len(y)} rows. Lower k."
            )
        return partial(watch, predictor, edit=EqualNeighbours(defence.k))
    if isinstance(defence, AttentionDropout):
        assert not isinstance(defence.layers, str), "with_leakiest_layers has named them"
        _check_layers(predictor, x, defence.layers)
        edit = DropWeights(defence.rate, defence.layers, np.random.default_rng(seed))
        return partial(watch, predictor, edit=edit)
    if np.bincount(y).max() < defence.k:
        raise InputError(f"No class has {defence.k} context rows, so no key would be protected. Lower k.")
    grouped = GroupKeys(y, defence.k, defence.alpha, edits_context=defence.edit_context)
    if not isinstance(defence, TargetedKAnonymity):
        return partial(watch, predictor, edit=grouped)
    threshold = defence.threshold
    if threshold is None:
        scores = _amia(watch(predictor, x))
        threshold = float(np.quantile(scores, defence.quantile or 0.0)) * (1 - _THRESHOLD_SLACK)
    return partial(_route, predictor, grouped, threshold)


def with_leakiest_layers(
    defence: AttentionDefence, backbone: Backbone, x: Floats, y: Integers, layout: Layout
) -> AttentionDefence:
    """Replaces `layers="auto"` with the layers in which AMIA alone has the highest two-sided AUC.

    A defender holds no non-members, so half of its rows stand in for them, and the rest are the context.
    """
    if not isinstance(defence, AttentionDropout) or defence.layers != AUTO:
        return defence
    if len(y) < 2:
        raise InputError("Choosing the leakiest layers takes at least two context rows.")
    member = random_half(y, seed=0)
    answers = watch(backbone.condition(x[member], y[member], layout), x)
    layers = np.unique(np.asarray(answers.layers))
    aucs = [Roc.of(_peaks(answers)[:, answers.layers == layer].mean(axis=1), member).auc for layer in layers]
    top = defence.top or math.ceil(_LEAKIEST_SHARE * len(layers))
    if top > len(layers):
        raise InputError(f"top is {top}, but the backbone has only {len(layers)} layers.")
    leakiest = layers[np.argsort(-np.abs(np.array(aucs) - 0.5), kind="stable")[:top]]
    return replace(defence, layers=tuple(sorted(leakiest.tolist())), top=None)


def _route(predictor: Predictor, edit: Tap, threshold: float, x: Floats) -> Answers:
    plain = watch(predictor, x)
    flagged = _amia(plain) >= threshold
    probabilities, peaks = plain.probabilities.copy(), _peaks(plain)
    if flagged.any():
        again = watch(predictor, x[flagged], edit)
        probabilities[flagged], peaks[flagged] = again.probabilities, _peaks(again)
    return Answers(probabilities, peaks, plain.layers, flagged)


def _peaks(answers: Answers) -> Floats:
    assert answers.peaks is not None
    return answers.peaks


def _amia(answers: Answers) -> Floats:
    return np.asarray(_peaks(answers).mean(axis=1))


def _check_layers(predictor: Predictor, x: Floats, layers: tuple[int, ...] | None) -> None:
    if layers is None:
        return
    present = np.unique(np.asarray(watch(predictor, x[:1]).layers)).tolist()
    for layer in layers:
        if layer not in present:
            raise InputError(
                f"The backbone has no layer {layer}. Its layers are {present[0]} to {present[-1]}."
            )
