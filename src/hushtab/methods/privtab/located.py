"""The default inputs: the features of hushtab's private basis, as many as the network has slots for.

For a checkpoint that was pretrained on them, they are also weighted and decorrelated as far as the noise
allows. The constants that govern this were chosen on synthetic tables.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from hushtab.arrays import Floats, Integers, Tensors, stored
from hushtab.errors import InputError
from hushtab.outcomes.classes import count_classes
from hushtab.preprocess.basis import Basis, Kind, fit_basis
from hushtab.preprocess.binning import Lookup
from hushtab.privacy.queries import Asker, OuterSum, Rows
from hushtab.privacy.rowwise import RowVectors
from hushtab.tables.layout import Layout

LARGEST_INPUT = 10
_MOST_GRAM_SHARE, _LEAST_GRAM_SHARE = 0.15, 0.02
_SAMPLED_FEATURES = 8  # whose correlations stand for the rest's, where those cannot be measured
# For each kind of feature: its priority when slots run short, and the logarithm of its weight's likely size.
_KINDS = {
    Kind.LINEAR: (0.0, 0.0),
    Kind.QUADRATIC: (-0.7, -1.5),
    Kind.CUBIC: (-1.0, -1.9),
    Kind.QUARTIC: (-1.2, -2.3),
    Kind.LEVEL: (-0.3, 0.2),
    Kind.MISSING: (-0.5, -1.4),
}
_PLAIN_KINDS = (Kind.LINEAR, Kind.LEVEL, Kind.MISSING)


@dataclass(frozen=True, eq=False)
class LocatedInputs:
    lookup: Lookup
    mixing: Floats  # [lookup.size, d]
    label_of_class: Integers
    class_shares: Floats
    trust: float  # the weight of the network's answer against the class shares

    def features(self, x: Floats) -> Floats:
        """Table look-ups and an exact product, so no row affects another."""
        mixed = RowVectors(self.lookup.packed(self.lookup.binning.of(x))).times(self.mixing)
        return np.asarray(mixed.T.clip(-LARGEST_INPUT, LARGEST_INPUT))

    def prepare(self, x: Floats, y: Integers) -> tuple[Floats, Integers]:
        return self.features(x), self.label_of_class[y]

    def probabilities(self, by_label: Floats) -> Floats:
        """From the network's, [rows, classes]."""
        return self.trust * by_label[:, self.label_of_class] + (1 - self.trust) * self.class_shares

    def tensors(self) -> Tensors:
        return self.lookup.tensors() | {
            "mixing": self.mixing.astype(np.float32),
            "label_of_class": self.label_of_class,
            "class_shares": self.class_shares,
            "trust": np.array([self.trust]),
        }

    @classmethod
    def restore(cls, layout: Layout, tensors: Tensors) -> "LocatedInputs":
        lookup = Lookup.restore(layout, tensors)
        mixing = stored(tensors, "mixing", "f4", (lookup.size, None)).astype(np.float64)
        labels = stored(tensors, "label_of_class", "i8", (layout.classes,))
        shares = stored(tensors, "class_shares", "f8", (layout.classes,))
        trust = float(stored(tensors, "trust", "f8", (1,))[0])
        if sorted(labels) != list(range(layout.classes)):
            raise InputError("its labels do not match its classes")
        if not (0 <= trust <= 1 and shares.min() >= 0 and np.isclose(shares.sum(), 1)):
            raise InputError("its class shares are not probabilities")
        if lookup.size > mixing.shape[1] + 1:
            raise InputError("its look-up tables do not match its inputs")
        return cls(lookup, mixing, labels, shares, trust)

    @property
    def width(self) -> int:
        return int(self.mixing.shape[1])


@dataclass(frozen=True, eq=False)
class FeatureProducts(OuterSum):
    """Bound: the curator clips the product of the two norms to 1. `scaling` makes that a usual row's."""

    lookup: Lookup
    scaling: Floats  # [lookup.size, features]
    stage = "correlations"
    symmetric = True
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.scaling.shape[1],) * 2

    def factors(self, rows: Rows) -> tuple[Floats, Floats]:
        scaled = RowVectors(self.lookup.packed(rows.derived(self.lookup.binning))).times(self.scaling).T
        return scaled, scaled


def fit_located(curator: Asker, layout: Layout, slots: int, *, whiten: bool) -> tuple[LocatedInputs, float]:
    """Returns the inputs and the noisy row count."""
    counts = count_classes(curator, layout.classes)
    basis = fit_basis(curator, layout, counts.rows)
    chosen = _choose(basis, tuple(_KINDS) if whiten else _PLAIN_KINDS, slots)
    lookup, mixing = _narrow(basis.lookup, chosen)
    labels, trust = np.arange(layout.classes), 1.0
    if whiten:
        measured, mean_square = _correlations(curator, lookup, mixing, basis.variance[chosen], counts.rows)
        mixing = mixing @ _whitening(basis, chosen, measured, mean_square, counts.rows * curator.mu)
        labels = np.argsort(np.argsort(-counts.class_shares))  # the network does best by its first labels
        signal = counts.sure_rows * min(curator.mu, 1)
        trust = signal**2 / (signal**2 + (5 * layout.classes) ** 2)
    as_stored = mixing.astype(np.float32).astype(np.float64)
    return LocatedInputs(lookup, as_stored, labels, counts.class_shares, trust), counts.rows


def _choose(basis: Basis, kinds: tuple[Kind, ...], slots: int) -> Integers:
    """The most promising features, best first."""
    offered = np.flatnonzero(np.isin(basis.kind, kinds))
    priority = np.array([_KINDS[kind][0] for kind in basis.kind[offered]])
    return offered[np.argsort(-priority - np.log(basis.variance[offered] + 1e-3) / 2, kind="stable")[:slots]]


def _narrow(lookup: Lookup, chosen: Integers) -> tuple[Lookup, Floats]:
    """A look-up of the chosen features alone, and the matrix that puts them in the chosen order."""
    kept = np.isin(np.arange(1, lookup.size), chosen)
    by_column = np.split(kept, np.cumsum([table.shape[1] for table in lookup.tables])[:-1])
    tables = (np.ascontiguousarray(t[:, keep]) for t, keep in zip(lookup.tables, by_column, strict=True))
    order = np.append(0, np.sort(chosen))[:, None] == chosen
    return Lookup(lookup.binning, tuple(tables)), order.astype(np.float64)


def _correlations(
    curator: Asker, lookup: Lookup, order: Floats, variance: Floats, rows: float
) -> tuple[Floats, float]:
    """The best features' correlation matrix, and the mean square of a correlation.

    The matrix is empty unless the noise allows as many features as there are columns.
    """
    reach = rows * curator.mu * _MOST_GRAM_SHARE**0.5 / 2  # k features' eigenvalues have noise k^1.5 / reach
    count = int(min(reach ** (2 / 3), len(variance)))
    enough = count >= max(3, min(len(variance), len(lookup.tables)))
    count = count if enough else min(count, _SAMPLED_FEATURES)
    if count < 3:
        return np.eye(0), 0.0
    query = FeatureProducts(lookup, order[:, :count] / np.sqrt((variance[:count] + 0.01) * count))
    total, sigma = curator.ask(query, max(enough * _MOST_GRAM_SHARE * count**1.5 / reach, _LEAST_GRAM_SHARE))
    unit = max(total.trace(), 0.15 * rows) / count
    excess, sigma = total / unit - np.eye(count), sigma / unit
    squares = excess[np.triu_indices(count, 1)] ** 2
    mean_square = float(np.clip(squares.mean() - sigma**2 * (1 + (2 / len(squares)) ** 0.5), 0, 1))
    if not enough:
        return np.eye(0), mean_square
    values, vectors = np.linalg.eigh(np.eye(count) + excess**3 / (excess**2 + 3 * sigma**2))
    return (vectors * (values.clip(min=0) + 0.3 * sigma * count**0.5)) @ vectors.T, mean_square


def _whitening(basis: Basis, chosen: Integers, measured: Floats, mean_square: float, signal: float) -> Floats:
    """Makes a plain gradient step on the result a ridge-regression step on the features.

    With much signal this whitens fully. With little, it scales each feature by its weight's likely size.
    """
    kind, column, spread = basis.kind[chosen], basis.column[chosen], np.sqrt(basis.variance[chosen] + 0.01)
    covariance = block_diag(measured, np.eye(len(chosen) - len(measured))) * spread * spread[:, None]
    likely_size = np.exp([_KINDS[each][1] for each in kind])
    likely_size *= np.sqrt(np.minimum(2 * basis.support[chosen] + 0.02, 1))
    likely_size /= np.where(kind == Kind.LEVEL, np.bincount(basis.column[1:])[column] ** 0.5, 1)
    ridge = 0.005 + 0.05 * (400 / signal) ** (4 / 3) * (len(basis.marginals) / 12) ** 1.8
    whitening = np.linalg.inv(np.linalg.cholesky(covariance + np.diag(ridge / likely_size**2))).T
    # Brings the main eigenvalues near 1, or near copies of a column would all take the same full step.
    left = whitening.T @ covariance @ whitening
    unmeasured = left.diagonal()[len(measured) :]
    squared = (left * left).sum() + mean_square * (unmeasured.sum() ** 2 - unmeasured @ unmeasured)
    return np.asarray(whitening * np.sqrt(left.trace() / squared))
