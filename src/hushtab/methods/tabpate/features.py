"""Additive features fitted to the queries. Those are public, so the features cost no privacy."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from hushtab.arrays import Floats, Integers
from hushtab.preprocess.binning import Binning, Lookup
from hushtab.privacy.rowwise import pack
from hushtab.tables.layout import Layout

_MOST_FEATURES, _MOST_LEVELS, _DEGREES, _EDGES = 600, 32, 3, 63
BINARY, LEVEL, MISSING = 0, _DEGREES + 1, _DEGREES + 2  # the other kinds are a polynomial's degree


@dataclass(frozen=True)
class Features:
    lookup: Lookup  # computes a row's features with no help from other rows; the first is the constant 1
    column: Integers  # [features], without the constant
    kind: Integers
    level: Integers  # the code that a BINARY or LEVEL feature indicates

    def of(self, x: Floats) -> Floats:
        """[rows, features], centred on the queries."""
        return self.lookup.features(x)[:, 1:]


def fit_features(queries: Floats, layout: Layout) -> Features:
    binning = Binning.over(layout, lambda column: _edges(queries[:, column]))
    most = max(1, _MOST_FEATURES // len(layout.columns))
    tables, facts = [], list[tuple[int, int, int]]()
    for column, bins in enumerate(binning.of(queries)):
        shares = np.bincount(bins, minlength=binning.count(column)) / len(bins)
        if binning.is_number(column):
            table = _polynomials(shares, min(most, _DEGREES))
            facts += [(column, degree + 1, 0) for degree in range(table.shape[1])]
        else:
            commonest = np.argsort(-shares[:-1], kind="stable")
            levels = commonest[1:] if len(commonest) == 2 else commonest[: min(most, _MOST_LEVELS)]
            table = _indicators(shares, levels)
            facts += [(column, BINARY if len(commonest) == 2 else LEVEL, level) for level in levels]
        if shares[-1]:
            table = np.hstack([table, _indicators(shares, np.array([len(shares) - 1]))])
            facts.append((column, MISSING, 0))
        tables.append(pack(table))
    return Features(Lookup(binning, tuple(tables)), *np.array(facts).T)


def _edges(values: Floats) -> Floats:
    present = values[~np.isnan(values)]
    if not len(present):
        return present
    marks = np.unique(np.quantile(present, np.linspace(0, 1, _EDGES + 1), method="nearest"))
    return np.asarray(marks[:-1] / 2 + marks[1:] / 2)


def _polynomials(shares: Floats, degrees: int) -> Floats:
    """Of the rank, each centred and clear of the lower ones: [bins, degrees], zero where missing."""
    given = shares[:-1] / max(shares[:-1].sum(), 1e-9)
    table = legvander(2 * given.cumsum() - given - 1, degrees)
    for degree in range(1, degrees + 1):
        lower = table[:, :degree]
        table[:, degree] -= lower @ ((given * table[:, degree]) @ lower / (given @ lower**2 + 1e-9))
        table[:, degree] /= np.sqrt(given @ table[:, degree] ** 2 + 0.01)
    return np.vstack([table[:, 1:], np.zeros(degrees)])


def _indicators(shares: Floats, levels: Integers) -> Floats:
    """The floor under the variance keeps a rare level from becoming a huge feature."""
    chosen = shares[levels]
    hits = np.arange(len(shares))[:, None] == levels
    return np.asarray((hits - chosen) * (chosen > 0) / np.sqrt(chosen * (1 - chosen) + 0.03))
