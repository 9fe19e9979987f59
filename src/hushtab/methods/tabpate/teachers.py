"""Voters: how each kind of teacher is fitted to its rows, and how it votes."""

import secrets
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.backbones import Backbone
from hushtab.backbones.checks import check_rows
from hushtab.backbones.icl.backbone import InContext
from hushtab.errors import InputError
from hushtab.methods.tabpate.features import Features
from hushtab.methods.tabpate.queries import range_queries
from hushtab.privacy.votes import ABSTAIN, Voter
from hushtab.tables.layout import Layout

_CELLS_A_BATCH, _MOST_A_BATCH = 2**16, 32

# From probabilities [teachers, queries, classes] and labels [teachers, seats] to votes [teachers, queries].
# Plain winners would nearly all be the commonest class, so each rule corrects for the class shares.
VoteRule = Callable[[Floats, Integers], Integers]


def against_other_queries(probabilities: Floats, y: Integers) -> Integers:
    """The class that this query raises most above the teacher's average over the queries."""
    logs = np.log(probabilities + 1e-3)
    return _winners(logs - logs.mean(axis=1, keepdims=True), _class_counts(y, logs.shape[-1]))


def against_own_shares(probabilities: Floats, y: Integers) -> Integers:
    """The class most above its share of the teacher's rows: for queries that come one at a time."""
    counts = _class_counts(y, probabilities.shape[-1])
    return _winners(probabilities / (counts + 0.5), counts)


def _class_counts(y: Integers, classes: int) -> Integers:
    return np.asarray((y[..., None] == np.arange(classes)).sum(axis=1, keepdims=True))


def _winners(lift: Floats, counts: Integers) -> Integers:
    """A teacher votes only for classes that it has seen, and abstains if those are fewer than two."""
    return np.where(
        (counts > 0).sum(axis=-1) > 1, np.where(counts > 0, lift, -np.inf).argmax(axis=-1), ABSTAIN
    )


@dataclass(frozen=True)
class Together:
    """`icl` teachers, many to a forward pass."""

    backbone: InContext
    layout: Layout
    rule: VoteRule

    def batch(self, seats: int) -> int:
        return int(np.clip(_CELLS_A_BATCH // (seats * len(self.layout.columns)), 1, _MOST_A_BATCH))

    def votes(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        x = check_rows(x.reshape(-1, x.shape[-1]), self.layout).reshape(x.shape)
        return self.rule(self.backbone.probabilities_together(x, y, queries, self.layout), y)


class OneByOne(ABC):
    """Teachers that are other people's code. One that fails abstains, as an error would tell of its rows."""

    def batch(self, seats: int) -> int:
        return 1

    def votes(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        votes = np.full((len(y), len(queries)), ABSTAIN)
        for teacher, seated in enumerate(y >= 0):
            if len(np.unique(y[teacher, seated])) > 1:
                with suppress(Exception):
                    votes[teacher] = self.vote(x[teacher, seated], y[teacher, seated], queries)
        return votes

    @abstractmethod
    def vote(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        """One teacher's votes. Keeps nothing for the next teacher."""


@dataclass(frozen=True)
class BackboneTeachers(OneByOne):
    backbone: Backbone
    layout: Layout
    rule: VoteRule

    def vote(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        probabilities = self.backbone.condition(x, y, self.layout).probabilities(queries)
        return self.rule(probabilities[None], y[None])[0, :]


@dataclass(frozen=True)
class EstimatorTeachers(OneByOne):
    """Clones of a scikit-learn classifier, on public features that are centred and have no gaps."""

    estimator: Any
    features: Features
    classes: int

    def vote(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        from sklearn.base import clone

        teacher = clone(self.estimator)
        # On NumPy's shared generator, one teacher's rows would shift the next one's draws.
        seeds = [name for name in teacher.get_params() if name.rpartition("__")[2] == "random_state"]
        teacher.set_params(**{name: secrets.randbits(31) for name in seeds})
        seen, codes = np.unique(y, return_inverse=True)
        teacher.fit(self.features.of(x), codes)
        if not hasattr(teacher, "predict_proba"):
            return np.asarray(seen[teacher.predict(self.features.of(queries))])
        probabilities = np.zeros((1, len(queries), self.classes))
        probabilities[0][:, seen] = teacher.predict_proba(self.features.of(queries))
        return against_other_queries(probabilities, y[None])[0, :]


def backbone_voter(backbone: Backbone, layout: Layout, rule: VoteRule) -> Voter:
    if isinstance(backbone, InContext):
        return Together(backbone, layout, rule)
    return BackboneTeachers(backbone, layout, rule)


def rehearse(voter: Voter, layout: Layout) -> None:
    """Tries other people's models on made-up rows first, as on private rows their errors are swallowed."""
    if not isinstance(voter, OneByOne):
        return
    x = range_queries(layout, 8 + 2 * layout.classes, np.random.default_rng(0))
    try:
        with warnings.catch_warnings(action="ignore"):
            voter.vote(x, np.arange(len(x)) % layout.classes, x)
    except Exception as error:
        raise InputError(
            f"The teacher or the backbone failed on {len(x)} made-up rows. "
            f"Choose a classifier that can learn from so few. It said: {error}"
        ) from error
