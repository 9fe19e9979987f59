"""Attackers who know the defence, run it on their own reference models, and learn what gives it away.

A classifier is trained on the references, whose members the attacker chose. So it finds a leak
in either direction, or in none that a fixed score would look for. One that sees attention also
sees whether a query was flagged, which tied weights and a second pass both betray.
"""

from collections.abc import Callable
from operator import attrgetter

import numpy as np

from hushtab.arrays import Bools, Floats, Integers
from hushtab.audit.attacks.confidence import logit, mean_where
from hushtab.audit.evidence import Evidence, Observation
from hushtab.audit.targets.interface import Answers

_FLAG = 0  # the first of the signals


def adaptive(evidence: Evidence) -> list[Floats]:
    """Uses the answers to the row and to all its nudged copies."""
    return _learn(evidence, lambda seen: np.hstack(list(_signals(seen))))


def nudged(evidence: Evidence) -> list[Floats]:
    """Never asks about the row itself. Uses the answer to the least nudge that escapes the threshold."""
    return _learn(evidence, lambda seen: _first_unflagged(_signals(seen)))


def from_signals(field: str, evidence: Evidence) -> list[Floats]:
    """Uses the signals that a probe of `indirect` left in that field of each observation."""
    return _learn(evidence, attrgetter(field))


def signals_of(answers: Answers, y: Integers) -> Floats:
    """[rows, signals] for the first `len(y)` queries: flagged, two confidences, AMIA, each head's peak."""
    probabilities = answers.probabilities[: len(y)]
    signals = [
        np.zeros(len(y)) if answers.flagged is None else answers.flagged[: len(y)],
        logit(probabilities[np.arange(len(y)), y]),
        logit(probabilities.max(axis=1)),
    ]
    if answers.peaks is not None:
        peaks = answers.peaks[: len(y)]
        signals += [np.log(peaks.mean(axis=1)), np.log(peaks)]
    return np.column_stack(signals)


def escapes(seen: Observation) -> Bools:
    """The rows with a nudged copy that was not flagged."""
    return np.asarray((_signals(seen)[1:, :, _FLAG] == 0).any(axis=0))


def _signals(seen: Observation) -> Floats:
    assert seen.signals is not None
    return seen.signals


def _first_unflagged(signals: Floats) -> Floats:
    copies = signals[1:]
    first = copies[:, :, _FLAG].argmin(axis=0)  # the least nudge, if all are flagged
    return np.column_stack([first, copies[first, np.arange(len(first))]])


def _learn(evidence: Evidence, select: Callable[[Observation], Floats]) -> list[Floats]:
    members = evidence.reference_members
    references = np.stack([select(seen) for seen in evidence.references])
    pair = np.arange(len(references)) // 2
    # A reference plays the target, and the other pairs play its references.
    examples = [
        _calibrated(signals, references[pair != own], members[pair != own])
        for signals, own in zip(references, pair, strict=True)
    ]
    score = _fit_scorer(np.vstack(examples), members.ravel())
    if len(references) == 2:  # the examples had no references, so the target gets none
        references = references[:0]
    return [score(_calibrated(select(seen), references, members)) for seen in evidence.targets]


def _calibrated(signals: Floats, references: Floats, members: Bools) -> Floats:
    """The signals, how far they lie from what is usual for this row, and LiRA's statistic for each."""
    if not len(references):
        return signals
    inside = mean_where(references, members[..., None])
    outside = mean_where(references, ~members[..., None])
    surprise = signals - (inside + outside) / 2
    return np.hstack([signals, surprise, surprise * (inside - outside)])


def _fit_scorer(examples: Floats, member: Bools) -> Callable[[Floats], Floats]:
    """A linear model, which adds up faint signs, and trees on top of it, which find two-sided ones."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import RidgeClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    linear = make_pipeline(StandardScaler(), RidgeClassifier(alpha=0.003 * len(member))).fit(examples, member)
    trees = HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.15,
        max_depth=3,
        min_samples_leaf=int(np.clip(len(member) // 100, 5, 100)),
        max_bins=63,
        early_stopping=False,
        random_state=0,
    ).fit(np.column_stack([examples, linear.decision_function(examples)]), member)

    def score(rows: Floats) -> Floats:
        margin = linear.decision_function(rows)  # from -1 to 1: about half of the log odds
        return np.asarray(2 * margin + trees.decision_function(np.column_stack([rows, margin])))

    return score
