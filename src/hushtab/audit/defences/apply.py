"""Puts a defence in front of a backbone that holds a context."""

from functools import partial

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.audit.attacks.attention import watch
from hushtab.audit.defences.edits import DropWeights, EqualNeighbours, GroupKeys
from hushtab.audit.defences.settings import AttentionDropout, Defence, NeighbourKAnonymity, TargetedKAnonymity
from hushtab.audit.targets.interface import Answers, Fitted
from hushtab.backbones.interface import Predictor, Tap
from hushtab.errors import InputError

# A row's score moves in its last digits with the batch around it, and the least member must stay flagged.
_THRESHOLD_SLACK = 1e-4


def defend(predictor: Predictor, x: Floats, y: Integers, defence: Defence, seed: int | None) -> Fitted:
    """`x` and `y` are the predictor's context."""
    if isinstance(defence, NeighbourKAnonymity):
        if defence.k >= len(y):
            raise InputError(
                f"k is {defence.k}, so every query would attend alike to all {len(y)} rows. Lower k."
            )
        return partial(watch, predictor, edit=EqualNeighbours(defence.k))
    if isinstance(defence, AttentionDropout):
        _check_layers(predictor, x, defence.layers)
        edit = DropWeights(defence.rate, defence.layers, np.random.default_rng(seed))
        return partial(watch, predictor, edit=edit)
    if np.bincount(y).max() < defence.k:
        raise InputError(f"No class has {defence.k} context rows, so no key would be protected. Lower k.")
    grouped = GroupKeys(y, defence.k, defence.alpha)
    if not isinstance(defence, TargetedKAnonymity):
        return partial(watch, predictor, edit=grouped)
    threshold = defence.threshold
    if threshold is None:
        scores = _amia(watch(predictor, x))
        threshold = float(np.quantile(scores, defence.quantile or 0.0)) * (1 - _THRESHOLD_SLACK)
    return partial(_route, predictor, grouped, threshold)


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
