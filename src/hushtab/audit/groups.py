"""The groups in which an audit looks for a leak: everyone, each class, and each level of one more column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Bools, Floats, Integers
from hushtab.audit.dataset import Category, Dataset
from hushtab.audit.roc import Roc
from hushtab.audit.splits import Splits

LEAST_IN_GROUP = 5  # on each side: with fewer, even a perfect attack could be luck
RARE = "(any rare value)"


@dataclass(frozen=True)
class Group:
    """The rows with one value in one column. With no column, it is everyone."""

    column: str | None
    value: str | None
    rows: Bools  # [dataset]


def groups_of(dataset: Dataset, splits: Splits) -> Iterator[Group]:
    """Everyone comes first. Values that are too rare to measure alone are also taken together."""
    yield Group(None, None, np.ones(len(dataset), dtype=bool))
    for category in (Category(dataset.target or "class", dataset.y, dataset.classes), dataset.by):
        if category is None:
            continue
        groups = [
            Group(category.name, category.levels[code], category.codes == code)
            for code in np.unique(category.codes)
        ]
        yield from groups
        rare = [group.rows for group in groups if min(side_sizes(splits, group.rows)) < LEAST_IN_GROUP]
        if 1 < len(rare) < len(groups):
            yield Group(category.name, RARE, np.logical_or.reduce(rare))


def scores_within(
    splits: Splits, scores: Sequence[Floats], rows: Bools | None = None
) -> tuple[list[Floats], list[Bools]]:
    """For each repeat, the score and the membership of each person among the dataset's `rows`.

    A person's score is the mean over their rows. Without person IDs, each row is a person.
    """
    inside, person = _persons_within(splits, rows)
    means = [np.bincount(person, score[inside]) / np.bincount(person) for score in scores]
    return means, _members_within(splits, inside, person)


def curves_within(splits: Splits, scores: Sequence[Floats], rows: Bools | None = None) -> list[Roc]:
    """One curve for each repeat in which the group has both members and non-members."""
    repeats = zip(*scores_within(splits, scores, rows), strict=True)
    return [Roc.of(score, member) for score, member in repeats if 0 < member.sum() < len(member)]


def side_sizes(splits: Splits, rows: Bools | None = None) -> tuple[float, float]:
    """The mean number of people among the members, and among the non-members."""
    members = np.array(_members_within(splits, *_persons_within(splits, rows)))
    return float(members.sum() / len(members)), float((~members).sum() / len(members))


def _persons_within(splits: Splits, rows: Bools | None) -> tuple[Integers, Integers]:
    """Positions among the candidates, and the person of each, numbered from 0."""
    inside = np.arange(len(splits.attacked)) if rows is None else np.flatnonzero(rows[splits.candidates])
    if splits.persons is None:
        return inside, np.arange(len(inside))
    return inside, np.unique(splits.persons[splits.candidates[inside]], return_inverse=True)[1]


def _members_within(splits: Splits, inside: Integers, person: Integers) -> list[Bools]:
    return [np.bincount(person, member[splits.attacked[inside]]) > 0 for member in splits.targets]
