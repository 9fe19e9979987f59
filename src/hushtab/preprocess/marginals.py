"""A noisy histogram of every column: over its levels, or over a few knots of its rank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.preprocess.binning import RANK_BINS, Binning
from hushtab.preprocess.shares import MOSTLY_ZERO, balanced, beta_prior, pooled_prior, posterior
from hushtab.privacy.queries import Asker, Rows, SparseSum

KNOTS = 12
KNOT_OF_BIN = (np.arange(RANK_BINS) + 0.5) / RANK_BINS * (KNOTS - 1)  # fractional
_EVEN_DENSITY = 0.25  # added to a number's, so that a range that seems empty keeps some ranks
_SHARE_PER_NOISE, _SHARES = 4, (0.01, 0.08)  # a larger share centres the features better, and leaves less
_MISSING_Z, _MOST_MISSING = 1.2, 0.95  # a lower z-score finds more gaps, and adds more idle features
_MISSING_PRIOR, _FLAG_PRIOR, _KNOT_PRIOR = 6, 4, 40  # what each prior is worth, in shares that are seen
_FLAG_ALPHA, _LEVEL_ALPHA, _EVEN_ALPHA, _SPIKY_ALPHA = 0.7, 0.9, 3, 0.25  # Dirichlet: more is more even
_EVEN_COLUMNS, _SPIKY_COLUMNS = 0.8, 0.2  # a number's prior chance of being either
_FLAG_FLOOR, _MOST_FLAG_FLOOR = 0.1, 0.01  # keep both levels possible; the first is in deviations
_MOST_LEVELS_AT_ONCE = 50_000  # keeps the memory small


@dataclass(frozen=True)
class Histograms(SparseSum):
    """A flag's two levels share an entry, as -1 and 1, which halves the noise's variance on their shares.

    Bound: in each column a row spreads a weight of 1 over two entries at most. So sqrt(columns).
    """

    binning: Binning
    stage = "histograms"

    def is_flag(self, column: int) -> bool:
        return not self.binning.is_number(column) and self.binning.count(column) == 3

    @cached_property
    def sizes(self) -> list[int]:
        """Each column's entries; the last counts the missing values."""
        binning, columns = self.binning, range(len(self.binning.columns))
        return [histogram_size(binning, j) - self.is_flag(j) for j in columns]

    @property
    def bound(self) -> float:
        return float(len(self.sizes) ** 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(self.sizes),)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        lower_knot = np.append(KNOT_OF_BIN.astype(np.int64), KNOTS - 1)
        upper_weight = np.append(KNOT_OF_BIN % 1, 1)  # missing: all on the entry after the last knot
        starts, ones = np.cumsum([0, *self.sizes]), np.ones(len(rows))
        positions, values = [], []
        for column, bins in enumerate(rows.derived(self.binning)):
            if self.binning.is_number(column):
                lower, weight = starts[column] + lower_knot[bins], upper_weight[bins]
                positions += [lower, lower + 1]
                values += [1 - weight, weight]
            elif self.is_flag(column):
                positions.append(starts[column] + bins // 2)
                values.append(np.where(bins == 0, -1.0, 1.0))
            else:
                positions.append(starts[column] + bins)
                values.append(ones)
        return np.array(positions).T, np.array(values).T


@dataclass(frozen=True)
class Marginal:
    given: Floats  # each level's or knot's share of the values that are present
    missing: float  # the share of rows without a value; 0 unless it stands clear of the noise
    seen: Floats  # [shares, 2]: each of `shares` as it was measured, and the deviation of its noise

    @cached_property
    def shares(self) -> Floats:
        """Of all rows, with the missing ones last."""
        return np.append(self.given * (1 - self.missing), self.missing)

    @property
    def ranks(self) -> Floats:
        """Of a number's bins, from 0 to 1. The outer knots cover half as much as the others."""
        density = self.given * np.r_[2, np.ones(KNOTS - 2), 2]
        below = np.cumsum(np.interp(KNOT_OF_BIN, np.arange(KNOTS), density + _EVEN_DENSITY / KNOTS))
        return np.asarray(below / below[-1])


def histogram_size(binning: Binning, column: int) -> int:
    """A share for each knot or level, and then one for the missing values."""
    return KNOTS + 1 if binning.is_number(column) else binning.count(column)


def measure_marginals(
    curator: Asker, binning: Binning, rows: float, share: float | None = None
) -> tuple[Marginal, ...]:
    query = Histograms(binning)
    share = share or float(np.clip(_SHARE_PER_NOISE * query.bound / (rows * curator.mu), *_SHARES))
    totals, sigma = curator.ask(query, share)
    seen, error = np.split(totals / rows, np.cumsum(query.sizes)[:-1]), float(sigma) / rows
    missing = _missing_shares(np.array([each[-1] for each in seen]), error, rows)
    errors = np.hypot(error, 0.5 / rows) / (1 - missing)
    given: dict[int, Floats] = {}
    kinds = (binning.is_number, _knots), (query.is_flag, _flags), (lambda j: j not in given, _levels)
    for is_of_kind, estimate in kinds:
        if columns := list(filter(is_of_kind, range(len(seen)))):
            present = [seen[j][:-1] / (1 - missing[j]) for j in columns]
            given.update(zip(columns, estimate(present, errors[columns]), strict=True))
    raw = [_as_measured(each, error, query.is_flag(j)) for j, each in enumerate(seen)]
    return tuple(Marginal(given[j], float(gone), raw[j]) for j, gone in enumerate(missing))


def _as_measured(seen: Floats, error: float, is_flag: bool) -> Floats:
    """A flag's levels follow from their difference, and from a noisy count with a similar error."""
    if is_flag:
        difference, missing = seen
        seen = np.array([(1 - missing - difference) / 2, (1 - missing + difference) / 2, missing])
    return np.column_stack([seen, np.full(len(seen), error)])


def _missing_shares(seen: Floats, error: float, rows: float) -> Floats:
    mean, variance = posterior(seen, error, pooled_prior(seen, error, MOSTLY_ZERO, _MISSING_PRIOR))
    return np.where(mean > _MISSING_Z * np.sqrt(variance) + 1 / rows, np.minimum(mean, _MOST_MISSING), 0.0)


def _flags(differences: list[Floats], errors: Floats) -> list[Floats]:
    seen, prior = (1 + np.concatenate(differences)) / 2, beta_prior(_FLAG_ALPHA, 2)
    second, _ = posterior(seen, errors / 2, pooled_prior(seen, errors / 2, prior, _FLAG_PRIOR))
    least = np.minimum(_FLAG_FLOOR * errors, _MOST_FLAG_FLOOR)
    return [np.array([1 - share, share]) for share in np.clip(second, least, 1 - least)]


def _knots(seen: list[Floats], errors: Floats) -> list[Floats]:
    """Most columns are spread about evenly over their ranks. A few sit in a spike."""
    prior = _EVEN_COLUMNS * beta_prior(_EVEN_ALPHA, KNOTS) + _SPIKY_COLUMNS * beta_prior(_SPIKY_ALPHA, KNOTS)
    pooled = pooled_prior(np.concatenate(seen), errors.repeat(KNOTS), prior, _KNOT_PRIOR)
    return _histograms(seen, errors, pooled)


def _levels(seen: list[Floats], errors: Floats) -> list[Floats]:
    sizes = np.array([len(each) for each in seen])
    if sizes.sum() > _MOST_LEVELS_AT_ONCE and (half := len(seen) // 2):
        return _levels(seen[:half], errors[:half]) + _levels(seen[half:], errors[half:])
    return _histograms(seen, errors, beta_prior(_LEVEL_ALPHA, np.maximum(sizes, 2)).repeat(sizes, axis=0))


def _histograms(seen: list[Floats], errors: Floats, prior: Floats) -> list[Floats]:
    sizes = [len(each) for each in seen]
    column = np.arange(len(seen)).repeat(sizes)
    return np.split(balanced(np.concatenate(seen), errors[column], prior, column), np.cumsum(sizes)[:-1])
