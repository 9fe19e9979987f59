"""Voters: how each kind of teacher is fitted to its rows, and how it votes."""

import random
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch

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

# Plain winners would nearly all be the commonest class, so a teacher votes for the class that a query raises
# most above what is usual. Queries may come one at a time, and then its own rows must say what that is.
Usual = Literal["queries", "own rows"]


def cast_votes(probabilities: Floats, y: Integers, usual: Usual) -> Integers:
    """From `probabilities` on the rows of `_asked`, and labels [teachers, seats], to [teachers, queries].

    A teacher votes only for classes that it has seen, and abstains if those are fewer than two.
    """
    logs = np.log(probabilities + 1e-3)
    counts = (y[..., None] == np.arange(logs.shape[-1])).sum(axis=1, keepdims=True)
    if usual == "queries":
        lift = logs - logs.mean(axis=1, keepdims=True)
    else:
        own, logs = np.split(logs, [y.shape[1]], axis=1)
        seated = np.maximum(counts.sum(axis=-1, keepdims=True), 1)
        lift = logs - np.where(y[..., None] >= 0, own, 0).sum(axis=1, keepdims=True) / seated
    winners = np.where(counts > 0, lift, -np.inf).argmax(axis=-1)
    return np.where((counts > 0).sum(axis=-1) > 1, winners, ABSTAIN)


def _asked(x: Floats, queries: Floats, usual: Usual) -> Floats:
    """What each teacher predicts, [teachers, rows, columns]."""
    each = np.broadcast_to(queries, (len(x), *queries.shape))
    return each if usual == "queries" else np.concatenate([x, each], axis=1)


@dataclass(frozen=True)
class Together:
    """`icl` teachers, many to a forward pass."""

    backbone: InContext
    layout: Layout
    usual: Usual

    def batch(self, seats: int) -> int:
        return int(np.clip(_CELLS_A_BATCH // (seats * len(self.layout.columns)), 1, _MOST_A_BATCH))

    def votes(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        x = check_rows(x.reshape(-1, x.shape[-1]), self.layout).reshape(x.shape)
        asked = _asked(x, queries, self.usual)
        return cast_votes(self.backbone.probabilities_together(x, y, asked, self.layout), y, self.usual)


class OneByOne(ABC):
    """Teachers that are other people's code. One that fails abstains, as an error would tell of its rows."""

    def batch(self, seats: int) -> int:
        return 1

    def votes(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        votes = np.full((len(y), len(queries)), ABSTAIN)
        for teacher, seated in enumerate(y >= 0):
            if len(np.unique(y[teacher, seated])) > 1:
                with suppress(Exception), _own_generators():
                    votes[teacher] = self.vote(x[teacher, seated], y[teacher, seated], queries)
        return votes

    @abstractmethod
    def vote(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        """One teacher's votes. Keeps nothing for the next teacher."""


@contextmanager
def _own_generators() -> Iterator[None]:
    """On a shared generator, one teacher's rows would shift the next one's draws. So each starts alike.

    The seed can be public: the guarantee holds for any fixed function of a teacher's rows.
    """
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count())):
            random.seed(0)
            np.random.seed(0)
            torch.manual_seed(0)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@dataclass(frozen=True)
class BackboneTeachers(OneByOne):
    backbone: Backbone
    layout: Layout
    usual: Usual

    def vote(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        asked = _asked(x[None], queries, self.usual)[0]
        probabilities = self.backbone.condition(x, y, self.layout).probabilities(asked)
        return cast_votes(probabilities[None], y[None], self.usual)[0, :]


@dataclass(frozen=True)
class EstimatorTeachers(OneByOne):
    """Clones of a scikit-learn classifier, on public features that are centred and have no gaps."""

    estimator: Any
    features: Features
    classes: int

    def vote(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        from sklearn.base import clone

        teacher = clone(self.estimator)
        seeds = [name for name in teacher.get_params() if name.rpartition("__")[2] == "random_state"]
        teacher.set_params(**dict.fromkeys(seeds, 0))
        seen, codes = np.unique(y, return_inverse=True)
        teacher.fit(self.features.of(x), codes)
        if not hasattr(teacher, "predict_proba"):
            return np.asarray(seen[teacher.predict(self.features.of(queries))])
        probabilities = np.zeros((1, len(queries), self.classes))
        probabilities[0][:, seen] = teacher.predict_proba(self.features.of(queries))
        return cast_votes(probabilities, y[None], "queries")[0, :]


def backbone_voter(backbone: Backbone, layout: Layout, usual: Usual) -> Voter:
    if isinstance(backbone, InContext):
        return Together(backbone, layout, usual)
    return BackboneTeachers(backbone, layout, usual)


def refuse_frozen(teacher: Any) -> None:
    """A model that stays fitted in every clone would let one of its training rows sway all the teachers."""
    from sklearn.base import BaseEstimator, clone

    fresh = clone(teacher)
    for part in (fresh, *fresh.get_params().values()):
        if isinstance(part, BaseEstimator) and any(re.fullmatch(r"[^_].*_", name) for name in vars(part)):
            raise InputError(
                f"The teacher's {type(part).__name__} stays fitted when it is cloned, and what it has "
                "learned is outside the guarantee. Give a teacher with no frozen part."
            )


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
