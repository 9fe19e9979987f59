"""Which questions a description asks, and what each costs. Every choice follows from noisy answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushtab.analysis.describing.distribution import Distribution, first_edges
from hushtab.analysis.describing.intervals import Noisy, weighted_mean
from hushtab.analysis.describing.kaplan_meier import choose_knots
from hushtab.analysis.describing.queries import CentredSums, CrossTable, ExitTable, Grouping, HaarCounts
from hushtab.analysis.describing.variables import MOST_GROUPS, Category, Number, Variable
from hushtab.arrays import Floats
from hushtab.preprocess.counts import RowCount
from hushtab.preprocess.discovery.histograms import SURE_SIGMAS
from hushtab.privacy.queries import Answer, Asker, Sum
from hushtab.progress import progress
from hushtab.tables.layout import Range

# Shares of mu squared are in proportion to these, for each column.
_CATEGORY, _LOCATING, _QUARTILES, _MEAN = 1.0, 0.4, 1.2, 1.0
_SIZES, _CURVE = (1.0, 0.05), (4.0, 0.25)  # a weight, and more for each unit of the columns' weight
_ALL_BUT_ROUNDING = 1 - 1e-9
_DEPTHS, _LOCATING_DEPTH = (4, 9), 7  # 16 to 512 bins, so that one holds about as much as the noise
_MOST_ROUNDS, _CROWDED = 4, 0.15  # a column is located again while one bin holds more of it than this
_REST = "(other or missing)"


class Group(NamedTuple):
    name: str | None  # None for everyone
    parts: slice  # of an answer's first axis
    size: Noisy

    def of(self, answer: Answer) -> tuple[Floats, float]:
        """Its own sums, and the variance of each."""
        parts = answer.value[self.parts]
        return parts.sum(axis=0), len(parts) * float(answer.sigma) ** 2

    def distribution(self, edges: Floats, answer: Answer) -> Distribution:
        haar, variance = self.of(answer)
        return Distribution.of(edges, haar, variance**0.5, self.size)


class MeasuredNumber(NamedTuple):
    edges: Floats
    haar: Answer
    clipped_to: Range
    sums: Answer


@dataclass(frozen=True)
class Measured:
    groups: list[Group]  # everyone first
    categories: dict[str, Answer]
    numbers: dict[str, MeasuredNumber]
    exits: tuple[Floats, Answer] | None  # with its knots


class _Budget:
    """Divides what the curator has left by weight, so that the last planned question uses it up."""

    def __init__(self, curator: Asker, planned: float) -> None:
        self._curator, self._planned = curator, planned

    def sigma(self, weight: float) -> float:
        """The noise that a count of this weight would get."""
        return float((self._planned / weight / self._curator.remaining) ** 0.5 / self._curator.mu)

    def ask(self, requests: Sequence[tuple[Sum, float]], *, planned: bool = True) -> list[Answer]:
        """In one pass over the rows. What was not planned makes every later question a little noisier."""
        if not requests:
            return []
        weight = sum(weight for _, weight in requests)
        whole = self._planned if planned else self._planned + weight
        each, self._planned = self._curator.remaining * _ALL_BUT_ROUNDING / whole, whole - weight
        return list(self._curator.ask_together(*((query, each * weight) for query, weight in requests)))


def measure(curator: Asker, variables: list[Variable], by: Category | None, time: Number | None) -> Measured:
    """Spends all that is left. `time` is the variable that a survival curve is wanted for."""
    categories = [each for each in variables if isinstance(each, Category)]
    numbers = [each for each in variables if isinstance(each, Number)]
    planned = _CATEGORY * len(categories) + (_QUARTILES + _MEAN) * len(numbers)
    of_sizes, of_curve = (base + more * planned for base, more in (_SIZES, _CURVE))
    budget = _Budget(curator, planned + of_sizes + (of_curve if time else 0))
    with progress("Describing the table", 4) as advance:
        (counted,) = budget.ask(
            [(CrossTable(Grouping(), by.field, by.levels) if by else RowCount(), of_sizes)]
        )
        grouping, names = _grouping(by, counted)
        tables = [CrossTable(grouping, each.field, each.levels) for each in categories]
        answers = budget.ask([(table, _CATEGORY) for table in tables])
        answers = [_possible(each, answer) for each, answer in zip(categories, answers, strict=True)]
        groups = _groups(grouping, names, counted, answers)
        advance()

        everyone, located = groups[0], _locate(budget, numbers, groups[0].size)
        typical = max(everyone.size.value / max(len(groups) - 1, 1), 1)
        advance()

        edges = [each.refined(_depth(typical / budget.sigma(_QUARTILES))) for each in located]
        haars = budget.ask(
            [(HaarCounts(grouping, n.field, e), _QUARTILES) for n, e in zip(numbers, edges, strict=True)]
        )
        seen = [everyone.distribution(*each) for each in zip(edges, haars, strict=True)]
        advance()

        ranges = [each.clipping_range() for each in seen]
        last: list[tuple[Sum, float]] = [
            (CentredSums(grouping, n.field, r.low, r.high), _MEAN)
            for n, r in zip(numbers, ranges, strict=True)
        ]
        if time:
            knots = choose_knots(seen[numbers.index(time)], typical / budget.sigma(of_curve))
            last.append((ExitTable(grouping, knots), of_curve))
        sums = budget.ask(last)
        exits = (knots, sums.pop()) if time else None
        advance()
    return Measured(
        groups,
        {each.name: answer for each, answer in zip(categories, answers, strict=True)},
        dict(zip((n.name for n in numbers), map(MeasuredNumber, edges, haars, ranges, sums), strict=True)),
        exits,
    )


def _depth(rows_over_noise: float) -> int:
    return int(np.clip(np.log2(rows_over_noise) - 0.5, *_DEPTHS))


def _possible(category: Category, answer: Answer) -> Answer:
    """An outcome is never missing, so that cell is noise alone."""
    return answer._replace(value=answer.value[:, :-1]) if category.field.part == "y" else answer


def _grouping(by: Category | None, counted: Answer) -> tuple[Grouping, list[str]]:
    """The largest named levels are groups. All other rows make up one more, unless there can be none."""
    if by is None:
        return Grouping(), []
    kept = sorted(np.argsort(-counted.value[0, : len(by.labels)], kind="stable")[:MOST_GROUPS].tolist())
    names, groups = [by.labels[code] for code in kept], {code: group for group, code in enumerate(kept)}
    if by.field.part == "y" and len(kept) == by.levels:  # a row with no outcome was left out
        return Grouping(by.field, (*range(by.levels), 0)), names
    rest = _REST + "*" * max((len(name) for name in names if name.startswith(_REST)), default=0)
    return Grouping(by.field, tuple(groups.get(code, len(kept)) for code in range(by.levels + 1))), [
        *names,
        rest,
    ]


def _groups(grouping: Grouping, names: list[str], counted: Answer, tables: list[Answer]) -> list[Group]:
    """Each table counts every group's units again, so all of them go into the sizes."""
    codes = np.array(grouping.group_of_code)
    estimates = [np.bincount(codes, counted.value.ravel()), *(table.value.sum(axis=1) for table in tables)]
    of_tables = [table.value.shape[1] * table.sigma**2 for table in tables]
    variances = [np.bincount(codes) * counted.sigma**2, *(np.full(grouping.count, v) for v in of_tables)]
    sizes, variance = weighted_mean(np.array(estimates), np.array(variances))
    everyone = Group(None, slice(None), Noisy(float(sizes.sum()), float(variance.sum())))
    groups = [
        Group(name, slice(at, at + 1), Noisy(float(sizes[at]), float(variance[at])))
        for at, name in enumerate(names)
    ]
    rest = sizes[-1] / variance[-1] ** 0.5
    if names and names[-1].startswith(_REST) and rest < SURE_SIGMAS:
        groups.pop()  # its rows, if it has any, still count among everyone
    return [everyone, *groups]


def _locate(budget: _Budget, numbers: list[Number], size: Noisy) -> list[Distribution]:
    """Finds where values lie within loose bounds, for all groups together, closing in on any crowded bin."""
    edges = {place: first_edges(each.bounds, _LOCATING_DEPTH) for place, each in enumerate(numbers)}
    found: dict[int, Distribution] = {}
    everyone = Group(None, slice(None), size)
    for _ in range(_MOST_ROUNDS):
        queries = [HaarCounts(Grouping(), numbers[place].field, each) for place, each in edges.items()]
        answers, crowded = budget.ask([(query, _LOCATING) for query in queries], planned=False), {}
        for place, answer in zip(edges, answers, strict=True):
            seen = everyone.distribution(edges[place], answer)
            fullest, edge = seen.fullest
            # A crowd that stays at one edge, however the bin is split, is one value.
            is_tie = edge == seen.edges[0] or (place in found and edge == found[place].fullest[1])
            if fullest > _CROWDED + seen.noise and not is_tie:
                crowded[place] = seen.refined(_LOCATING_DEPTH)
            found[place] = seen
        edges = crowded
    return list(found.values())
