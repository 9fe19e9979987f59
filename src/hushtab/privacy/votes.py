"""Teacher votes: Confident-GNMax (Papernot et al. 2018) as a query kind of the curator.

Each unit's secret lot gives it one teacher, whatever the other units are. A teacher's votes are a function
of its own rows and of public values. So adding or removing a unit changes at most one teacher's vote on
each query. That moves the query's histogram by at most sqrt(2), and its top count by at most 1.
"""

import math
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, Integers
from hushtab.privacy import noise
from hushtab.privacy.curator import Grant, Mechanism
from hushtab.privacy.rows.blocks import OpenBlock
from hushtab.privacy.rows.sources import RowSource
from hushtab.progress import progress

VOTE = 2**20  # one vote, on the lattice of the noise
ABSTAIN = -1


class Voter(Protocol):
    """Fits teachers and has them vote. Its duty: no row makes it raise, and no teacher affects another."""

    def batch(self, seats: int) -> int:
        """How many teachers to fit at once."""

    def votes(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        """From `x` [teachers, seats, columns] and `y` (-1 on an empty seat) to [teachers, queries]."""


@dataclass(frozen=True)
class Panel:
    """The teachers. Every size here is public, so no shape depends on the rows."""

    voter: Voter
    teachers: int
    seats: int  # rows a teacher keeps; any more are dropped
    classes: int


class Verdicts(NamedTuple):
    answered: Integers  # positions among the queries
    counts: Floats  # noisy histograms, [answered, classes]
    sigma: float  # the deviation of their noise, in votes


@dataclass(frozen=True)
class GNMax(Mechanism[Verdicts]):
    """Answers every query.

    The Gaussian mechanism covers the whole noisy histogram, so its winner costs no less than all of it.
    """

    panel: Panel
    queries: Floats  # public
    stage = "votes"

    def run(self, source: RowSource, grant: Grant) -> Verdicts:
        counts = exact_votes(source, self.panel, self.queries)
        return _answer(counts, np.arange(len(counts)), grant.mu)


@dataclass(frozen=True)
class ConfidentGNMax(Mechanism[Verdicts]):
    """Answers the first `most_answers` queries whose noisy top count reaches `threshold`.

    Two Gaussian mechanisms with fixed shares: mu^2 = asked / sigma_1^2 + 2 answered / sigma_2^2.
    Which queries are answered, and so how many, follows from the first one's noisy output alone.
    """

    panel: Panel
    queries: Floats  # public
    most_answers: int
    threshold: float
    check_share: float  # of this mechanism's mu squared
    stage = "votes"

    def run(self, source: RowSource, grant: Grant) -> Verdicts:
        if not (0 < self.check_share < 1 and self.most_answers > 0):
            raise ValueError("The check needs a share between 0 and 1, and the answers a positive cap.")
        counts = exact_votes(source, self.panel, self.queries)
        scale = noise.noise_scale(VOTE * math.sqrt(len(counts)), grant.mu * math.sqrt(self.check_share))
        tops = noise.add_noise(counts.max(axis=1) * VOTE, scale) / VOTE
        answered = np.flatnonzero(tops >= self.threshold)[: self.most_answers]
        return _answer(counts, answered, grant.mu * math.sqrt(1 - self.check_share))


def _answer(counts: Integers, answered: Integers, mu: float) -> Verdicts:
    scale = noise.noise_scale(VOTE * math.sqrt(2 * max(len(answered), 1)), mu)
    return Verdicts(answered, noise.add_noise(counts[answered] * VOTE, scale) / VOTE, scale / VOTE)


def exact_votes(source: RowSource, panel: Panel, queries: Floats) -> Integers:
    """The histograms before noise, [queries, classes]. Private: for the mechanisms above, and for tests."""
    x, y = seat(source, panel, queries.shape[1])
    counts = np.zeros((len(queries), panel.classes), np.int64)
    batch = panel.voter.batch(panel.seats)
    # A warning would tell of one teacher's rows.
    with (
        progress("Teachers", panel.teachers) as advance,
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        warnings.simplefilter("ignore")
        for start in range(0, panel.teachers, batch):
            labels = y[start : start + batch]
            votes = panel.voter.votes(x[start : start + batch], labels, queries)
            if votes.shape != (len(labels), len(queries)):
                raise ValueError("Each teacher must give exactly one vote on each query.")
            # Whatever a teacher returns, it adds 1 to one class at most.
            counts += (votes[..., None] == np.arange(panel.classes)).sum(axis=0)
            advance(len(labels))
    return counts


class _Candidates(NamedTuple):
    teacher: Integers
    priority: Integers
    fingerprint: NDArray[np.uint64]
    x: Floats
    y: Integers


def seat(source: RowSource, panel: Panel, columns: int) -> tuple[Floats, Integers]:
    """Each teacher's rows: `x` [teachers, seats, columns], and `y` with -1 on an empty seat.

    Which rows a teacher keeps, and in what order, depends on its own rows alone, wherever they lie.
    """
    x = np.full((panel.teachers, panel.seats, columns), np.nan)
    y = np.full((panel.teachers, panel.seats), -1)
    held: list[_Candidates] = []
    waiting = 0
    for part in source.gather(
        partial(_candidates, panel.teachers, panel.seats), partial(_merged, panel.seats)
    ):
        held.append(part)
        waiting += len(part.y)
        if waiting > y.size:  # so that memory follows the seats, not the table
            held, waiting = [_first(held, panel.seats)], 0
    if held:
        kept = _first(held, panel.seats)
        places = kept.teacher, _place_in_line(kept.teacher)
        x[places], y[places] = kept.x, kept.y
    return x, y


def _candidates(teachers: int, seats: int, rows: OpenBlock) -> _Candidates:
    lot = rows.units["lot"].astype(np.int64)
    # One row of each person comes before anyone's second, so that nobody fills a teacher.
    priority = np.where(rows.units["speaks"], lot, lot + 2**32)
    return _first([_Candidates(lot % teachers, priority, _fingerprints(rows), rows.x, rows.y)], seats)


def _merged(seats: int, some: _Candidates, others: _Candidates) -> _Candidates:
    return _first([some, others], seats)


def _fingerprints(rows: OpenBlock) -> NDArray[np.uint64]:
    """Orders one person's rows by their contents, not by the order in which blocks arrive."""
    mixed = rows.y.astype(np.uint64)
    for column in np.ascontiguousarray(rows.x.T).view(np.uint64):
        mixed = (mixed ^ column) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed


def _first(parts: list[_Candidates], seats: int) -> _Candidates:
    """The first `seats` rows of each teacher, sorted by teacher."""
    every = _Candidates(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.lexsort((every.fingerprint, every.priority, every.teacher))
    order = order[_place_in_line(every.teacher[order]) < seats]
    fields: tuple[NDArray[Any], ...] = every
    return _Candidates(*(field[order] for field in fields))


def _place_in_line(sorted_teachers: Integers) -> Integers:
    return np.arange(len(sorted_teachers)) - np.searchsorted(sorted_teachers, sorted_teachers)
