"""Attackers who know the defence, run it on their own reference models, and learn what gives it away.

A classifier is trained on the references, whose members the attacker chose. So it finds a leak
in either direction, or in none that a fixed score would look for. It also sees whether a query
was flagged, which tied weights and a second pass both betray.
"""

from collections.abc import Callable

import numpy as np

from hushtab.audit.arrays import Bools, Floats
from hushtab.audit.attacks.confidence import mean_where
from hushtab.audit.evidence import Evidence, Observation

_FLAG = 0  # the first of the signals


def adaptive(evidence: Evidence) -> list[Floats]:
    """Uses the answers to the row and to all its nudged copies."""
    return _learn(evidence, np.hstack)


def nudged(evidence: Evidence) -> list[Floats]:
    """Never asks about the row itself. Uses the answer to the least nudge that escapes the threshold."""
    return _learn(evidence, _first_unflagged)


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


def _learn(evidence: Evidence, select: Callable[[Floats], Floats]) -> list[Floats]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    members = evidence.reference_members
    references = np.stack([select(_signals(seen)) for seen in evidence.references])
    pair = np.arange(len(references)) // 2
    # A reference plays the target, and the other pairs play its references.
    examples = [
        _calibrated(signals, references[pair != own], members[pair != own])
        for signals, own in zip(references, pair, strict=True)
    ]
    classifier = HistGradientBoostingClassifier(
        max_iter=60,
        learning_rate=0.15,
        max_leaf_nodes=12,
        min_samples_leaf=int(np.clip(members.size // 100, 5, 100)),
        max_bins=63,
        early_stopping=False,
        random_state=0,
    ).fit(np.vstack(examples), members.ravel())
    # The real target gets as many references as those that played it.
    return [
        classifier.decision_function(_calibrated(select(_signals(seen)), references[2:], members[2:]))
        for seen in evidence.targets
    ]


def _calibrated(signals: Floats, references: Floats, members: Bools) -> Floats:
    """The signals, how far they lie from this row's as a non-member, and LiRA's statistic for each."""
    if not len(references):
        return signals
    inside = mean_where(references, members[..., None])
    outside = mean_where(references, ~members[..., None])
    return np.hstack([signals, signals - outside, (signals - (inside + outside) / 2) * (inside - outside)])
