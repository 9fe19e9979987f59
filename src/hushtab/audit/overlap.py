"""Non-members that a model has in effect seen, because a member is the same record or the same person.

Rows also resemble each other by coincidence, most of all in a table of a few coarse columns. A true
copy differs from a coincidence in that it tells the label, where rows a little further off do not.
Each check measures that by Cohen's kappa, and estimates the share of non-members that are affected.
"""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Bools, Floats, Integers
from hushtab.audit.dataset import Dataset
from hushtab.audit.targets.features import standardiser

_ASKED = 1000  # non-members: enough to measure a share to within 3 points
_MEMBER_SAMPLES = (50_000, 256)  # the small one finds people whose rows outnumber the neighbours
_LEAST_NEIGHBOURS, _MOST_NEIGHBOURS = 8, 30  # the further two thirds are taken for other people
_TIGHT = 0.1  # a near copy's distance, over that of the last neighbour
_CLOSE_SHARE = 0.1  # a looser match is as close as this share of rows would be by chance
_LEAST_KAPPA, _SURE_KAPPA = 0.35, 0.8
_LEAST_MATCHES = 10
_LEAST_VALUES, _MOST_ROWS_A_VALUE = 30, 50  # of a column that may identify people
_LEAST_TIED = 0.1  # the share of non-members whose value in it a member has
_LEAST_SCORE = 4  # standard errors, since every column is tried


@dataclass(frozen=True)
class _Nearest:
    """Each non-member's nearest member, beside its ordinary neighbours."""

    closeness: Floats  # the distance to the nearest, over that to the last neighbour: 0 for a copy
    agrees: Bools  # whether the nearest has its label
    usually_agrees: Floats  # the share of ordinary neighbours that do

    def kappa(self, rows: Bools) -> float:
        if rows.sum() < _LEAST_MATCHES:
            return 0.0
        return _kappa(self.agrees[rows].mean(), self.usually_agrees[rows].mean())


def copied_share(dataset: Dataset, members: Integers, others: Integers) -> float:
    """The share of the rows `others` that are a copy or a near copy of a member, beyond coincidence."""
    random = np.random.default_rng(0)
    asked = random.permutation(others)[:_ASKED]
    # Different IDs are good evidence of different people, so it then takes more to overrule them.
    least_kappa = _LEAST_KAPPA if dataset.persons is None else _SURE_KAPPA
    by_chance = 1 - np.sum((np.bincount(dataset.y) / len(dataset)) ** 2)
    shares = [0.0]
    for size in {min(size, len(members)) for size in _MEMBER_SAMPLES}:
        rows = dataset.take(np.concatenate([asked, random.permutation(members)[:size]]))
        # A quarter of a class at most, or a class that stands apart would look like one person.
        room = size // (4 * dataset.layout.classes)
        count = min(size, int(np.clip(room, _LEAST_NEIGHBOURS, _MOST_NEIGHBOURS)))
        real = _nearest(rows, rows.x, len(asked), count)
        shuffled = _nearest(rows, random.permuted(rows.x, axis=0), len(asked), count).closeness
        for limit in (0, _TIGHT):
            near = real.closeness <= limit
            if (kappa := real.kappa(near)) >= least_kappa:
                shares.append(kappa * (near.mean() - np.mean(shuffled <= limit)))
        # Well-separated classes also agree at a loose match, so it counts only where labels are mixed.
        limit = np.quantile(shuffled, _CLOSE_SHARE)
        near = real.closeness <= limit
        is_sure = room >= count and real.kappa(near) >= _SURE_KAPPA
        if is_sure and 1 - real.usually_agrees[near].mean() >= by_chance / 2:
            excess = near.mean() - np.mean(shuffled <= limit)
            shares.append(excess if excess > _CLOSE_SHARE else 0.0)
    return float(max(shares))


def identifying_column(dataset: Dataset, members: Integers, others: Integers) -> tuple[str, float]:
    """The column that most behaves like a person's ID, and the share of `others` that it ties to a member.

    Its values are rare, and rows with the same value share a label more often than rows with the next.
    """
    found = [("", 0.0)]
    members = np.random.default_rng(0).permutation(members)
    for name, column in zip(dataset.names, dataset.x.T, strict=True):
        values, first, counts = np.unique(column[members], return_index=True, return_counts=True)
        if len(values) < _LEAST_VALUES:
            continue
        place = np.searchsorted(values, column[others]).clip(max=len(values) - 1)
        tied = (values[place] == column[others]) & (counts[place] <= _MOST_ROWS_A_VALUE)
        if tied.sum() < max(_LEAST_VALUES, _LEAST_TIED * len(others)):
            continue
        labels, place = dataset.y[members[first]], place[tied]
        same, beside = (labels[at] == dataset.y[others[tied]] for at in (place, np.abs(place - 1)))
        gain = same.astype(float) - beside
        is_clear = gain.mean() > _LEAST_SCORE * gain.std() / np.sqrt(len(np.unique(place)))
        if is_clear and (kappa := _kappa(same.mean(), beside.mean())) >= _LEAST_KAPPA:
            found.append((name, float(kappa * tied.mean())))
    return max(found, key=lambda entry: entry[1])


def _nearest(rows: Dataset, x: Floats, asked: int, count: int) -> _Nearest:
    """The first `asked` rows are non-members, and the rest are members."""
    from sklearn.neighbors import NearestNeighbors

    points = standardiser(x, rows.layout)(x).astype(np.float64)
    search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points[asked:])
    distances, neighbours = search.kneighbors(points[:asked])  # [asked, neighbours]
    distances[distances < 1e-5] = 0  # the search's rounding
    agrees = rows.y[asked:][neighbours] == rows.y[:asked, None]
    ordinary = agrees[:, count // 3 :]
    return _Nearest(distances[:, 0] / distances[:, -1].clip(min=1e-5), agrees[:, 0], ordinary.mean(axis=1))


def _kappa(agreement: float, usual: float) -> float:
    return 1.0 if agreement == 1 else float((agreement - usual) / max(1 - usual, 1e-9))
